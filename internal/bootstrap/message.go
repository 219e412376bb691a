// Package bootstrap brings the ranks of a job together, so that they can tell
// each other how they are reached.
//
// Every rank dials one Server, run by rank 0 or by a launcher. Once all have
// come, they hold a few rounds in which each says one thing and hears what all
// said. After the last round the ranks hang up, unless a launcher runs the server
// and may ask them for reports (report.go).
//
// Each frame is one request or reply, in JSON.
package bootstrap

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/tcp"
)

// These bound what one rank may say in a round, and what all of them may.
const (
	maxRequestBytes = 1 << 20
	maxReplyBytes   = 1 << 30
)

// A request goes from a rank to the server. The first on a connection
// introduces the rank; each later one is its part in a round, or gives up.
type request struct {
	Rank, Size int             `json:",omitempty"`
	Generation int             `json:",omitempty"` // of an elastic job
	ForRoster  bool            `json:",omitempty"` // alone, it leaves the connection to ServerConfig.Roster
	Part       json.RawMessage `json:",omitempty"`
	Last       bool            `json:",omitempty"` // no round follows this one
	GiveUp     string          `json:",omitempty"` // why this rank stops waiting
	Dead       *int            `json:",omitempty"` // the rank whose death makes it give up

	// WhoIsMissing is answered only while the last request is not, and if anybody is.
	WhoIsMissing bool `json:",omitempty"`
	OneLog       bool `json:",omitempty"` // the ranks share it, so only the first few that wait need an answer

	// Once the job has formed; see report.go.
	Report string `json:",omitempty"`
	Blame  *int   `json:",omitempty"`
}

// A reply answers a request, once every rank has made the same one.
type reply struct {
	Job     []byte            `json:",omitempty"` // a random name for the job
	Parts   []json.RawMessage `json:",omitempty"`
	Failure *failure          `json:",omitempty"`
	Missing string            `json:",omitempty"` // alone, it answers WhoIsMissing

	Final bool `json:",omitempty"` // it asks for the last report, after which the job is stopped
}

// A failure says why a rank cannot join, or why the job cannot form.
type failure struct {
	Reason string
	Dead   *int `json:",omitempty"` // the rank whose death is the reason
}

func (f *failure) err() error {
	if f.Dead != nil {
		return &errs.PeerError{Rank: *f.Dead, Err: errors.New(f.Reason)}
	}
	return errors.New(f.Reason)
}

// isRank reports whether a field is present, and names a rank of a job of the given size.
func isRank(field *int, size int) bool { return field != nil && *field >= 0 && *field < size }

func send[M request | reply](c *tcp.Conn, m *M) error {
	frame, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return c.Send(frame)
}

func receive[M request | reply](c *tcp.Conn, limit int) (*M, error) {
	frame, err := c.Receive(limit)
	if err != nil {
		return nil, err
	}
	return decode[M](frame)
}

func decode[M request | reply](frame []byte) (*M, error) {
	m := new(M)
	if err := json.Unmarshal(frame, m); err != nil {
		return nil, fmt.Errorf("malformed rendezvous message: %w", err)
	}
	return m, nil
}

// NameRanks spells an ascending list as "rank 2" or "ranks 1, 4-7".
func NameRanks(ranks []int) string {
	var runs []string
	for i := 0; i < len(ranks); i++ {
		first := i
		for i+1 < len(ranks) && ranks[i+1] == ranks[i]+1 {
			i++
		}
		switch i - first {
		case 0:
			runs = append(runs, strconv.Itoa(ranks[i]))
		case 1:
			runs = append(runs, strconv.Itoa(ranks[first]), strconv.Itoa(ranks[i]))
		default:
			runs = append(runs, fmt.Sprintf("%d-%d", ranks[first], ranks[i]))
		}
	}
	if len(ranks) == 1 {
		return "rank " + runs[0]
	}
	return "ranks " + strings.Join(runs, ", ")
}
