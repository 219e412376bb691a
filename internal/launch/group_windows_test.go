package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// These tests run copies of the test binary as a launcher, its rank and the rank's
// child, which holds a connection to the test for as long as it lives.
const relativeFlag = "--weft-test-relative"

const relativePatience = time.Minute

func init() {
	if len(os.Args) == 5 && os.Args[1] == relativeFlag {
		if err := playRelative(os.Args[2], os.Args[3], os.Args[4]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

func playRelative(role, address, lastWords string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	switch role {
	case "launcher":
		_, err := Run(context.Background(), Spec{
			Program: self, Args: []string{relativeFlag, "rank", address, lastWords}, Ranks: 1,
			Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		})
		return err
	case "rank":
		child := exec.Command(self, relativeFlag, "child", address, lastWords)
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		if err := child.Start(); err != nil {
			return err
		}
		_, err := io.Copy(io.Discard, os.Stdin)
		fmt.Print(lastWords)
		return err
	}
	conn, err := net.Dial("tcp", address)
	if err == nil {
		_, err = io.Copy(io.Discard, conn)
	}
	return err
}

func TestWhatARankStartedEndsWithTheLauncher(t *testing.T) {
	check := func(t *testing.T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, ending := range []string{"finished", "killed"} {
		t.Run(ending, func(t *testing.T) {
			listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
			check(t, err)
			defer listener.Close()
			check(t, listener.SetDeadline(time.Now().Add(relativePatience)))
			self, err := os.Executable()
			check(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), relativePatience)
			defer cancel()
			launcher := exec.CommandContext(ctx, self, relativeFlag, "launcher", listener.Addr().String(), ending)
			var output strings.Builder
			launcher.Stdout, launcher.Stderr = &output, &output
			input, err := launcher.StdinPipe()
			check(t, err)
			check(t, launcher.Start())
			child, err := listener.Accept()
			check(t, err)
			defer child.Close()

			if ending == "killed" {
				check(t, launcher.Process.Kill())
				_ = launcher.Wait() // It reports the kill.
			} else {
				check(t, input.Close())
				if err := launcher.Wait(); err != nil || output.String() != ending {
					t.Errorf("the launcher ended with %v, and printed %q", err, &output)
				}
			}
			check(t, child.SetDeadline(time.Now().Add(relativePatience)))
			if _, err := child.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Error("the rank's child outlived the launcher")
			}
		})
	}
}
