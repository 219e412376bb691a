package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/weft/weft/internal/base/cpu"
)

// store appends to an executable that the launcher sends.
func (a *agent) store(app int, piece []byte) error {
	if a.sent[app] == nil {
		if err := a.job.makeScratch(); err != nil {
			return err
		}
		path := filepath.Join(a.job.scratch, scratchName(app, filepath.Base(a.Apps[app].Program)))
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
		if err != nil {
			return err
		}
		a.sent[app] = f
	}
	_, err := a.sent[app].Write(piece)
	return err
}

// prepare does all that can fail before any host starts a rank, and returns the
// answer for the launcher.
func (a *agent) prepare() message {
	refuse := func(status int, err error) message {
		return message{Kind: kindRefused, Status: status, Text: err.Error()}
	}
	if a.dirErr != nil {
		err := fmt.Errorf("cannot enter the working folder %s: %w", a.Dir, rootCause(a.dirErr))
		if !a.DirOptional {
			return refuse(statusFailed, fmt.Errorf("%w; choose another with --wdir", err))
		}
		a.job.out.say(err.Error() + "; the ranks run in the login folder")
	}
	if a.Bind && !cpu.CanBind {
		return refuse(statusFailed, errCannotBind)
	}
	if err := a.findExecutables(); err != nil {
		return refuse(startStatus(err), err)
	}
	if a.Debug && slices.Contains(a.Ranks, a.InputRank) {
		if err := findDebugger(); err != nil {
			return refuse(statusNotFound, err)
		}
	}
	if a.Profile {
		if err := a.job.makeScratch(); err != nil {
			return refuse(statusFailed, err)
		}
		a.job.Profile = filepath.Join(a.job.scratch, "records")
	}
	if !a.Serve {
		return message{Kind: kindReady}
	}
	var err error
	if a.server, err = a.job.serve(a.Secret, !a.Alone); err != nil {
		return refuse(statusFailed, err)
	}
	return message{Kind: kindReady, Text: a.server.Addr()}
}

// findExecutables finds those of the apps that have a rank here.
func (a *agent) findExecutables() error {
	for app, f := range a.sent {
		a.executables[app], a.sentErr = f.Name(), cmp.Or(a.sentErr, f.Close())
	}
	if a.sentErr != nil {
		return fmt.Errorf("cannot store the program: %w", a.sentErr)
	}
	for _, rank := range a.Ranks {
		app := appOf(a.Apps, rank)
		if a.executables[app] != "" {
			continue
		}
		found, err := findProgram(a.Apps[app].Program)
		if err != nil {
			return err
		} else if found.source {
			return errors.New("cannot run " + a.Apps[app].Program + ": it is source, which has to be on the launcher's host")
		}
		a.executables[app] = found.path
	}
	return nil
}

// start starts a rank and reports on it until it is gone. One that cannot be
// started fails as it would under a shell.
func (a *agent) start(rank int, on cpu.Set, root string) {
	out := uplink{a, rank, channelOut}
	errs := uplink{a, rank, channelErr}
	files := stdio{out: out, err: errs, tag: a.job.tag(rank), debugger: a.job.isDebugged(rank)}
	s := newSuccession(a.job, rank, func() (*process, error) { return a.spawn(rank, on, root, files) })
	err := a.openInput(rank, &files)
	if err == nil {
		err = s.start()
	}
	if err != nil || !a.Restarts {
		files.in.Close() // so that feed learns when nobody reads any more
	}
	if err != nil {
		a.job.out.say(fmt.Sprintf("cannot start rank %d: %v", rank, err))
		a.link.send(message{Kind: kindExited, Rank: rank, Status: startStatus(err)})
		a.link.send(message{Kind: kindCleared, Rank: rank})
	} else {
		a.supervise(s, files.in)
	}
	a.job.writers.Go(func() {
		s.forwarding.Wait()
		out.write(nil, nil)
		errs.write(nil, nil)
	})
}

// supervise follows a rank that has started, and closes its input once no process of it remains.
func (a *agent) supervise(s *succession, input *os.File) {
	answers := make(chan bool, 1)
	a.ranks, a.restarts[s.rank] = append(a.ranks, s), answers
	if a.job.isDebugged(s.rank) {
		a.debugger = s
	}
	ask := func(e exit, _ func()) (again bool) {
		if a.Restarts {
			a.link.send(e.message(kindEnded))
			select {
			case again = <-answers:
			case <-s.stopped:
			}
		}
		return again
	}
	a.running.Go(func() {
		s.run(ask, func(e exit) { a.link.send(e.message(kindExited)) })
		input.Close()
		a.link.send(message{Kind: kindCleared, Rank: s.rank})
	})
}

// openInput gives the rank that reads the job's input a pipe for it.
func (a *agent) openInput(rank int, files *stdio) error {
	if rank != a.InputRank {
		return nil
	}
	r, w, err := os.Pipe()
	if err == nil {
		files.in, files.typed = r, a.Typed
		go a.feed(w)
	}
	return err
}

func (a *agent) spawn(rank int, on cpu.Set, root string, files stdio) (*process, error) {
	app := appOf(a.Apps, rank)
	cmd := a.job.command(rank, a.executables[app], a.Apps[app].Args)
	cmd.Env = a.job.rankEnv(rank, a.Ranks, root, a.Secret)
	return startProcess(cmd, files, on, a.job.watchdog)
}

// feed writes the launcher's input to the rank that reads it.
func (a *agent) feed(pipe *os.File) {
	defer pipe.Close()
	for m := range a.input {
		if len(m.Data) == 0 {
			return
		}
		_, err := pipe.Write(m.Data)
		a.link.send(receipt(m, err == nil))
	}
}

// An uplink carries one stream's lines to the launcher, which adds the tags
// because it alone knows whose text came last.
type uplink struct {
	agent   *agent
	rank    int
	channel channel
}

func (u uplink) write(_ *stream, text []byte) bool {
	return u.agent.windows[u.channel].send(message{Kind: kindOutput, Rank: u.rank, Channel: u.channel, Data: slices.Clone(text)})
}

func (u uplink) watched() bool { return u.agent.Watched[u.channel] }
