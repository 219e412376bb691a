// Package pmi speaks as much of PMI-1, the protocol of Slurm's pmi2 plugin and of
// MPICH's mpiexec, as it takes for rank 0 to tell the other ranks one thing.
//
// Each request is a line of key=value pairs, sent in one write and only after the
// last reply, as Slurm requires.
package pmi

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"
)

const (
	maxLineBytes = 4 << 10
	// maxValueBytes leaves room for the rest of a request in Slurm's 1,024 bytes.
	maxValueBytes = 680

	key = "weft-root"
)

// Client is a connection to the launcher.
type Client struct {
	Rank, Size int

	conn  net.Conn
	lines *bufio.Reader
	store string // the name of the job's key-value space
}

// Contact says how to reach the launcher: by a descriptor that it has passed on,
// or else at an address.
type Contact struct {
	FD         int
	Rank, Size int // with FD

	Address string
	ID      int // with Address
}

// Open greets the launcher.
func Open(ctx context.Context, at Contact) (*Client, error) {
	c := &Client{Rank: at.Rank, Size: at.Size}
	var err error
	if at.Address != "" {
		c.conn, err = new(net.Dialer).DialContext(ctx, "tcp", at.Address)
	} else {
		c.conn, err = inherit(at.FD)
	}
	if err != nil {
		return nil, fmt.Errorf("reaching the launcher through PMI: %w", err)
	}
	c.lines = bufio.NewReaderSize(c.conn, maxLineBytes)
	if err := c.greet(ctx, at); err != nil {
		c.conn.Close()
		return nil, err
	}
	return c, nil
}

func (c *Client) greet(ctx context.Context, at Contact) error {
	if at.Address != "" {
		if err := c.learnPlace(ctx, at.ID); err != nil {
			return err
		}
	}
	if _, err := c.ask(ctx, "cmd=init pmi_version=1 pmi_subversion=1", "response_to_init"); err != nil {
		return err
	}
	r, err := c.ask(ctx, "cmd=get_my_kvsname", "my_kvsname")
	c.store = r["kvsname"]
	return err
}

// learnPlace asks for the rank and size, which come in three further lines.
func (c *Client) learnPlace(ctx context.Context, id int) error {
	if _, err := c.ask(ctx, "cmd=initack pmiid="+strconv.Itoa(id), "initack"); err != nil {
		return err
	}
	c.Rank, c.Size = -1, 0
	for range 3 {
		r, err := c.ask(ctx, "", "set")
		if err != nil {
			return err
		}
		if n, err := strconv.Atoi(r["rank"]); err == nil {
			c.Rank = n
		}
		if n, err := strconv.Atoi(r["size"]); err == nil {
			c.Size = n
		}
	}
	if c.Rank < 0 || c.Rank >= c.Size {
		return fmt.Errorf("PMI: the launcher makes this rank %d of %d", c.Rank, c.Size)
	}
	return nil
}

// OneHost reports whether the launcher says that all ranks are on one host.
func (c *Client) OneHost(ctx context.Context) bool {
	r, err := c.ask(ctx, "cmd=get kvsname="+c.store+" key=PMI_process_mapping", "get_result")
	// The value lists blocks of (first host, number of hosts, ranks on each).
	blocks, listed := strings.CutPrefix(r["value"], "(vector,")
	return err == nil && listed && strings.Count(blocks, "(0,1,") > 0 && strings.Count(blocks, "(0,1,") == strings.Count(blocks, "(")
}

// Share returns rank 0's text on every rank. All ranks call it.
func (c *Client) Share(ctx context.Context, text string) (string, error) {
	if c.Rank == 0 {
		value := base64.RawURLEncoding.EncodeToString([]byte(text)) // launchers mangle spaces and backslashes
		if len(value) > maxValueBytes {
			return "", fmt.Errorf("PMI: %d bytes are too many to share", len(text))
		}
		if _, err := c.ask(ctx, "cmd=put kvsname="+c.store+" key="+key+" value="+value, "put_result"); err != nil {
			return "", err
		}
	}
	if _, err := c.ask(ctx, "cmd=barrier_in", "barrier_out"); err != nil || c.Rank == 0 {
		return text, err
	}
	r, err := c.ask(ctx, "cmd=get kvsname="+c.store+" key="+key, "get_result")
	if err != nil {
		return "", err
	}
	value, err := base64.RawURLEncoding.DecodeString(r["value"])
	if err != nil {
		return "", fmt.Errorf("PMI: rank 0's message is damaged: %w", err)
	}
	return string(value), nil
}

// Finalize tells the launcher that this rank needs it no more. Without that, it
// takes the rank's exit for a failure and ends the job.
func (c *Client) Finalize(ctx context.Context) error {
	_, err := c.ask(ctx, "cmd=finalize", "finalize_ack")
	return err
}

// Close closes the connection.
func (c *Client) Close() { c.conn.Close() }

// ask sends a request, if there is one, and reads a reply of the given kind.
func (c *Client) ask(ctx context.Context, request, want string) (r reply, err error) {
	defer context.AfterFunc(ctx, func() { _ = c.conn.SetDeadline(time.Now()) })()
	if request != "" {
		_, err = c.conn.Write([]byte(request + "\n"))
	}
	var line []byte
	if err == nil {
		line, err = c.lines.ReadSlice('\n')
	}
	if err == nil {
		r, err = parse(string(line), want)
	} else if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("PMI: waiting for %s from the launcher: %w", want, err)
	}
	return r, nil
}

type reply map[string]string

func parse(line, want string) (reply, error) {
	r := reply{}
	for field := range strings.FieldsSeq(line) {
		name, value, _ := strings.Cut(field, "=")
		r[name] = value
	}
	if r["cmd"] != want {
		return nil, fmt.Errorf("it sent %q", r["cmd"]) // and not the whole line, which may hold the secret
	}
	if code, has := r["rc"]; has && code != "0" {
		return nil, errors.New("it refused, with " + strconv.Quote("rc="+code+" "+r["msg"]))
	}
	return r, nil
}
