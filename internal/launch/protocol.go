package launch

import (
	"fmt"
	"syscall"
	"time"

	"github.com/weft/weft/internal/bootstrap/settings"
)

// The launcher and an agent talk over the agent's standard input and output.
// The agent first prints a line of text, "weft-agent VERSION GOOS GOARCH", which
// no version may change. The rest is messages in gob, which unlike JSON leaves
// an argument that is not UTF-8 as it is:
//
//	launcher                      agent
//	describe, program..., prepare
//	                              ready, or refused
//	start
//	input, signal, exited, taken  output, exited, cleared, taken
//	report, blame, replace        the answer, of the same kind
//	restart, in answer to         ended
//	finish
//	                              the records and the last output, and then it exits
//
// An agent whose input ends before that kills its ranks.
const (
	agentGreeting = "weft-agent"

	// protocolVersion has to change with the meaning of any message.
	protocolVersion = 3
)

// A kind says what a message means, and so which of its fields are set.
type kind uint8

const (
	kindBeat      kind = iota // the sender is alive
	kindDescribe              // Job
	kindProgram               // Data continues App's executable
	kindPrepare               // the executables are whole, if there are any
	kindReady                 // Text is the rendezvous, if this agent hosts it
	kindRefused               // Text is why the ranks cannot start, and Status the job's
	kindStart                 // Text is the rendezvous
	kindInput                 // Data continues the job's input, or ends it if empty
	kindOutput                // Data continues Rank's Channel, or ends it if empty
	kindTaken                 // Cost is free again in Channel's window; Broken if nobody reads it
	kindSignal                // Text names a signal for every rank
	kindExited                // Rank ended with Status and Signal or, to the rendezvous, as Text says
	kindCleared               // all that Rank started has ended too
	kindNotice                // Text is for the user
	kindFinish                // every rank of the job has ended
	kindReport                // what is each rank waiting for? Texts says, by rank; Final if they are then stopped
	kindBlame                 // whose death made Rank fail? Rank says, and is unchanged if nobody's
	kindRecord                // Data continues Rank's record
	kindInterrupt             // the debugger is to halt its rank
	kindEnded                 // a process of Rank has, with Status and Signal, and the job has restarts
	kindRestart               // Again says whether to start another, or else to report that Rank has exited
	kindReplace               // is a process wanted after that of Rank, with Status and Signal? Again says
)

// A channel is one of a rank's standard files.
type channel uint8

const (
	channelOut channel = iota
	channelErr
	channelIn

	outputChannels = 2
)

type message struct {
	Kind           kind
	Job            *description
	Rank, App      int
	Channel        channel
	Data           []byte
	Text           string
	Status, Signal int
	Cost           int
	Broken, Final  bool
	Again          bool
	Texts          []string
	Serial         int // pairs an answer with its question

	sent chan struct{} // if set, closed once the message has left this process
}

// message returns one that tells of an exit.
func (e exit) message(k kind) message {
	return message{Kind: k, Rank: e.rank, Status: e.status, Signal: int(e.signal)}
}

// exit undoes that.
func (m message) exit(host string) exit {
	return exit{rank: m.Rank, status: m.Status, signal: syscall.Signal(m.Signal), host: host}
}

// A description is one host's part in a job.
type description struct {
	Version int
	Secret  string
	Size    int
	Ranks   []int

	Serve bool // host the rendezvous
	Alone bool // no other host needs to reach it

	Apps        []App // each is sought on the host, unless an executable is sent
	Env         []string
	Dir         string
	DirOptional bool // without Dir, the login folder will do
	Transport   string
	Bind        bool
	Restarts    bool // the launcher may have a rank started again

	Profile, Checking, Debug bool
	InputRank                int

	TagOutput bool
	Typed     bool                 // the launcher's input is a terminal
	Watched   [outputChannels]bool // and so is its output

	Grace, Beat time.Duration
}

// check rejects a description that no launcher gives.
func (d *description) check() error {
	switch {
	case d.Version != protocolVersion:
		return fmt.Errorf("the launcher speaks protocol %d, and this agent %d", d.Version, protocolVersion)
	case d.Size > settings.MaxRanks || len(d.Ranks) == 0 || d.Beat <= 0:
		return fmt.Errorf("the launcher describes %d ranks of %d, with a beat of %v", len(d.Ranks), d.Size, d.Beat)
	}
	last := -1
	for _, rank := range d.Ranks {
		if rank <= last || rank >= d.Size || appOf(d.Apps, rank) < 0 {
			return fmt.Errorf("the launcher names rank %d of %d out of order, or with no program", rank, d.Size)
		}
		last = rank
	}
	return nil
}
