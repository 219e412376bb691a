// Package launch starts the ranks of a job, on this host or through ssh on
// others, and supervises them.
//
// It guarantees that lines of different ranks never mix, that the job's status
// is that of the failure which set off the others, and that no process or file
// outlives the job. To keep the last promise when the launcher itself is
// killed, it runs a second copy of the current executable as a watchdog; any
// program that imports the package can play that part, and likewise that of the
// agent, which starts another host's ranks and does as the launcher tells it.
//
// One goroutine, the caller of [Run], takes every decision but that to start a
// rank again. It never writes to the job's output, so a reader that has stalled
// cannot keep it from stopping the ranks. A succession's lock comes before any
// other, and otherwise none but a link's is taken while another is held.
package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/weft/weft/internal/base/cpu"
	"github.com/weft/weft/internal/bootstrap"
	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/roster"
	"github.com/weft/weft/shm"
)

// Run runs the job to its end and returns the status for the launcher to exit
// with: 0 if every rank succeeded, and otherwise the first failure's or that of a
// timeout, which it also names on the spec's Stderr.
//
// The error is for the caller to print. It is set, along with a status other
// than 0, only if the job could not be started, its output could not be
// written, or ctx ended it.
//
// A job that a signal or ctx has ended does not wait long for a stalled writer,
// so in that case alone a Write may still be under way when Run returns.
func Run(ctx context.Context, spec Spec) (int, error) {
	if err := spec.Check(); err != nil {
		return StatusUsage, err
	}
	if ctx.Err() != nil {
		return signalStatus(syscall.SIGTERM), context.Cause(ctx)
	}
	programs, err := findPrograms(spec.apps())
	if err != nil && spec.Remote == nil { // Other hosts may have what this one lacks.
		return startStatus(err), err
	}
	if spec.Debug && spec.Remote == nil {
		if err := findDebugger(); err != nil {
			return statusNotFound, err
		}
	}

	// Linux kills a child when the thread that started it ends, and a thread
	// that is locked to this goroutine cannot end before the job does.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	defer reapOrphans()()
	j := newJob(spec)
	status, err := j.run(ctx, programs)
	j.cleanUp()
	flushed := j.flush(ctx)
	lostOutput := j.hangUp()
	if !flushed {
		// The stall itself is no error, because printing one could stall too.
		return cmp.Or(status, signalStatus(j.interrupt)), cmp.Or(err, context.Cause(ctx))
	}
	err = cmp.Or(err, j.out.err(), lostOutput)
	if err != nil && status == 0 {
		status = statusFailed
	}
	return status, err
}

// A job is the state of one call of Run.
type job struct {
	Spec
	out      *output
	watchdog *watchdog
	shmDir   string
	scratch  string  // the folder of the built program, if there is one
	hosts    []*host // in a job across hosts

	writers   sync.WaitGroup // the goroutines that may still write to out
	notices   []string       // what the launcher says after the ranks' last line
	interrupt syscall.Signal // what first told the launcher to end the job, or 0
}

func newJob(spec Spec) *job {
	spec.Grace = cmp.Or(spec.Grace, defaultGrace)
	spec.stopDelay = cmp.Or(spec.stopDelay, defaultStopDelay)
	spec.beat = cmp.Or(spec.beat, defaultBeat)
	if spec.Debug { // the failure of another rank is no reason to end the session
		spec.Timeout, spec.KeepGoing = 0, true
	}
	j := &job{Spec: spec, out: newOutput(spec.Stdout, spec.Stderr)}
	if spec.Remote == nil { // Otherwise it names a folder on the other hosts.
		j.shmDir = strings.TrimSpace(spec.getenv(settings.EnvShmDir)) // as the ranks read it
	}

	var err error
	if j.watchdog, err = startWatchdog(j.shmDir); err != nil {
		warning := fmt.Sprintf("ranks may outlive a killed launcher, because its watchdog did not start: %v", err)
		j.writers.Go(func() { j.out.say(warning) })
	}
	return j
}

func (j *job) run(ctx context.Context, programs []program) (int, error) {
	if j.Remote != nil {
		return j.runRemote(ctx, programs)
	}
	var executables []string
	for _, p := range programs {
		var err error
		if p.source {
			p.path, err = j.build(ctx, p, system{})
		}
		switch {
		case j.interrupt != 0:
			return signalStatus(j.interrupt), context.Cause(ctx)
		case err != nil:
			return statusFailed, err
		}
		executables = append(executables, p.path)
	}
	return j.runRanks(ctx, executables)
}

// runRanks is given each app's executable.
func (j *job) runRanks(ctx context.Context, executables []string) (int, error) {
	secret := rand.Text()
	server, err := j.serve(secret, false)
	if err != nil {
		return statusFailed, err
	}
	defer server.Close()

	ranks := j.newRanks(localObserver{server}, func(e exit) { server.Exited(e.rank, errors.New("it "+e.how())) })
	apps, processors, byHost := j.apps(), j.processors(j.Ranks), map[string][]int{}
	for rank := range j.Ranks {
		byHost[j.Host(rank)] = append(byHost[j.Host(rank)], rank)
	}
	for rank := range j.Ranks {
		app := appOf(apps, rank)
		err := ranks.start(func() (*process, error) {
			cmd := j.command(rank, executables[app], apps[app].Args)
			cmd.Env = j.rankEnv(rank, byHost[j.Host(rank)], server.Addr(), secret)
			return startProcess(cmd, j.rankStdio(rank), processors[rank], j.watchdog)
		})
		if err != nil {
			ranks.stop(syscall.SIGKILL)
			ranks.wait(ctx)
			return startStatus(err), fmt.Errorf("cannot start rank %d: %w", rank, err)
		}
		if j.isDebugged(rank) {
			ranks.debugger = ranks.targets[rank]
		}
	}
	return j.supervise(ctx, ranks)
}

// processors returns those of each of this machine's ranks, which are none unless they are bound.
func (j *job) processors(ranks int) []cpu.Set {
	if !j.Bind {
		return make([]cpu.Set, ranks)
	}
	return cpu.Deal(cpu.Cores(), ranks)
}

// serve starts the rendezvous, which other hosts can reach only if remote.
func (j *job) serve(secret string, remote bool) (*roster.Server, error) {
	policy, err := network.FromEnv(j.lookupEnv)
	if err != nil {
		return nil, err
	}
	server, err := roster.Serve(bootstrap.ServerConfig{Size: j.Ranks, Secret: []byte(secret), Network: policy, Remote: remote})
	if err != nil {
		return nil, fmt.Errorf("cannot host the rendezvous: %w", err)
	}
	return server, nil
}

// newRanks returns an empty process set that tells the rendezvous of each exit.
func (j *job) newRanks(w observer, tellRendezvous func(exit)) *processSet {
	ranks := newProcessSet(j)
	ranks.observer = w
	if j.Restarts > 0 {
		ranks.restarts = &restarts{job: j, observer: w}
	}
	ranks.onExit = func(e exit) {
		tellRendezvous(e)
		if j.KeepGoing && e.failed() && j.interrupt == 0 {
			ranks.sayAfter(e.rank, e.String())
		}
	}
	return ranks
}

// supervise waits for the ranks and returns what Run does.
func (j *job) supervise(ctx context.Context, ranks *processSet) (int, error) {
	result := ranks.wait(ctx)
	switch {
	case result.first.failed():
		first, lost := ranks.trace(ctx, result.first)
		notice := "the job failed because " + first.String()
		if lost >= 0 {
			notice += fmt.Sprintf(", after it lost rank %d", lost)
		}
		if ranks.restarts.ranOut() {
			notice += fmt.Sprintf(", with no restart left of %d", j.Restarts)
		}
		// A shell says nothing either when a pipeline's reader has had enough.
		if first.status != signalStatus(syscall.SIGPIPE) || !j.out.closed() {
			j.notices = append(j.notices, notice)
		}
		return first.status, nil
	case result.timedOut:
		j.notices = append(j.notices, fmt.Sprintf("the job was stopped at its timeout of %v", j.Timeout))
		return statusTimedOut, nil
	case result.cutShort:
		return signalStatus(j.interrupt), context.Cause(ctx)
	default:
		return 0, nil
	}
}

func (j *job) rankStdio(rank int) stdio {
	s := stdio{out: j.out.stdout, err: j.out.stderr, tag: j.tag(rank)}
	if rank == j.InputRank {
		s.in = j.Stdin
	}
	if j.isDebugged(rank) {
		s.debugger, s.terminal = true, j.debugTerminal()
	}
	return s
}

// tag returns what starts each of a rank's lines.
func (j *job) tag(rank int) string {
	if !j.TagOutput {
		return ""
	}
	return "[" + strconv.Itoa(rank) + "] "
}

// cleanUp removes the job's files, and only then lets the watchdog go.
func (j *job) cleanUp() {
	if err := removeFiles(j.scratch, j.shmDir); err != nil {
		j.notices = append(j.notices, "cannot remove the job's files: "+err.Error())
	}
	j.watchdog.stop()
}

// removeFiles removes what a job whose processes have all ended leaves behind.
func removeFiles(scratch, shmDir string) error {
	return errors.Join(shm.Sweep(settings.ShmDirOr(shmDir)), os.RemoveAll(scratch))
}

// flush waits until all output is written, and reports whether it was. A slow
// reader may take as long as it likes, unless the launcher has been told to end.
func (j *job) flush(ctx context.Context) bool {
	written := make(chan struct{})
	go func() {
		defer close(written)
		j.writers.Wait()
		for _, notice := range j.notices {
			j.out.say(notice)
		}
	}()

	var giveUp <-chan time.Time
	for canceled := ctx.Done(); ; {
		if j.interrupt != 0 && giveUp == nil {
			giveUp = time.After(max(j.Grace, killWait/4)) // A short grace is for the ranks, not for their output.
		}
		select {
		case <-written:
			return true
		case <-giveUp:
			return false
		case <-canceled:
			canceled, j.interrupt = nil, syscall.SIGTERM
		case sig := <-j.Signals:
			if sig, ok := sig.(syscall.Signal); ok && endsJob(sig) {
				j.interrupt = sig
			}
		}
	}
}
