package proc

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/weft/weft/internal/base/cpu"
	"github.com/weft/weft/internal/bootstrap"
	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/internal/bootstrap/pmi"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/profile"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/internal/service"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/shmlink"
	"github.com/weft/weft/internal/transport/tcplink"
	"github.com/weft/weft/shm"
)

// A rankInfo is what a rank tells all others about itself in the first round.
type rankInfo struct {
	Terms     pt2pt.Terms
	WordBits  int
	Transport string
	Host      string

	Proof      string    // a segment that only ranks which share this one's memory can read
	ProofToken shm.Token `json:",omitzero"`
	NoProof    string    `json:",omitempty"` // why there is none

	Stack       string
	TLS         bool `json:",omitempty"`
	PeerTimeout time.Duration
	Check       bool `json:",omitempty"`

	// These only decide how politely a rank spins.
	Machine string
	Process string
	CPUs    cpu.Set
	Quota   cpu.Quota `json:",omitzero"`
}

// check refuses numbers that would turn off this rank's heartbeats, flood its peer
// with them, or overflow its count of credit.
func (c *rankInfo) check() error {
	if c.PeerTimeout != 0 && c.PeerTimeout < settings.MinPeerTimeout {
		return fmt.Errorf("a peer time-out of %v", c.PeerTimeout)
	}
	if c.Terms.EagerBytes < 0 || c.Terms.Credit < 0 || c.Terms.Credit > math.MaxInt32 {
		return fmt.Errorf("an eager limit of %d with credit of %d", c.Terms.EagerBytes, c.Terms.Credit)
	}
	return nil
}

// A joiner holds what a rank has made on its way into a job.
type joiner struct {
	*settings.Settings
	starved network.Starved // ends the joining
	pmi     *pmi.Client
	server  *bootstrap.Server // on rank 0, under PMI
	session *bootstrap.Session
	infos   []rankInfo
	hosts   []int // for each rank, the lowest that shares its memory
	blocks  *pt2pt.Blocks
	proof   *shm.Segment
	shmFree uint64 // the room in the folder, before any rings
	shm     *shmlink.Mesh
	tcp     *tcplink.Mesh
	engine  *engine.Engine
	profile *profile.Recorder
}

// join takes a rank into its job, or leaves nothing behind.
func join(ctx context.Context, s *settings.Settings) (*Job, error) {
	if s.JoinTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, s.JoinTimeout,
			fmt.Errorf("the job did not form within %s (%v): %w", settings.EnvJoinTimeout, s.JoinTimeout, context.DeadlineExceeded))
		defer cancel()
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	j := &joiner{Settings: s, hosts: []int{0}, starved: network.Starved(giveUp)}
	world, err := j.run(ctx)
	if cause := context.Cause(ctx); err != nil && network.Exhausted(cause) {
		err = cause // the peers can tell only that their links have failed
	}
	detach := func(int) {}
	if j.session != nil {
		if err != nil {
			err = j.session.Abandon(err)
		} else if j.Served && j.pmi == nil {
			detach = j.session.ServeReports(world.Endpoint().Report)
		}
		j.session.Close()
	}
	if j.server != nil {
		j.server.Close()
	}
	if j.pmi != nil {
		if err == nil {
			err = j.pmi.Finalize(ctx)
		}
		j.pmi.Close()
	}
	if j.proof != nil {
		j.proof.Close()
	}
	if err != nil {
		j.undo()
		return nil, err
	}
	if j.profile != nil {
		j.profile.Start()
	}
	unmark := sync.OnceFunc(s.MarkJoined())
	return (*Job)(world.Endpoint().Admit(world, func(blame int) { unmark(); detach(blame) })), nil
}

func (j *joiner) run(ctx context.Context) (_ *pt2pt.Comm, err error) {
	if err := j.meet(ctx); err != nil {
		return nil, err
	}
	if j.blocks, err = pt2pt.NewBlocks(j.Blocks, j.BlockBytes); err != nil {
		return nil, err
	}
	j.infos = []rankInfo{{
		Terms: pt2pt.TermsFor(j.Settings, j.blocks), WordBits: bits.UintSize, Transport: j.Transport, Host: j.Host,
		TLS: j.Network.TLS, PeerTimeout: j.PeerTimeout, Check: j.Check, Machine: cpu.Machine(), Process: cpu.Process(), CPUs: cpu.Allowed(), Quota: cpu.OwnQuota(),
	}}
	if j.Size > 1 {
		if err := j.link(ctx, j.infos[0]); err != nil {
			return nil, err
		}
	}
	share, everywhere := j.processors()
	if j.engine, err = engine.New(j.engineConfig(share)); err != nil {
		return nil, err
	}
	terms := make([]pt2pt.Terms, j.Size)
	for rank, c := range j.infos {
		terms[rank] = c.Terms
	}
	observers, err := j.observers()
	if err != nil {
		return nil, err
	}
	ep := pt2pt.New(j.engine, j.blocks, terms, j.mixedWords(), j.shmDir(), observers)
	ep.HostOf, ep.Oversubscribed, ep.CollectiveBytes = j.hosts, everywhere && !j.NeverOversubscribed, j.CollectiveBytes
	ep.AlwaysPull = j.AlwaysPull
	rma.New(ep)
	service.New(j.engine)
	linked := j.warnWhileWaiting("still linking to other ranks; they may be stopped, or a firewall may block their ports")
	defer linked()
	if err := j.engine.Start(ctx); err != nil {
		return nil, fmt.Errorf("linking to the next rank: %w", err)
	}
	world := ep.World()
	if err := world.SetUpWorld(ctx); err != nil {
		return nil, fmt.Errorf("waiting for the ranks of this host: %w", err)
	}
	linked()
	if j.session != nil {
		// Once this round is over, every rank has an observer of its departure.
		_, err = bootstrap.Exchange(ctx, j.session, true, true)
	}
	return world, err
}

// link exchanges rankInfos, and makes the links to every other rank.
func (j *joiner) link(ctx context.Context, own rankInfo) (err error) {
	j.makeProof(&own)
	own.Stack = network.Stack(own.Machine)
	if j.infos, err = bootstrap.Exchange(ctx, j.session, own, false); err != nil {
		return err
	}
	for rank, c := range j.infos {
		if err := c.check(); err != nil {
			return fmt.Errorf("rank %d states %w, which no rank can have", rank, err)
		}
	}
	if rank := slices.IndexFunc(j.infos, func(c rankInfo) bool { return c.TLS != own.TLS }); rank >= 0 {
		return fmt.Errorf("%s differs between ranks %d and %d", network.EnvTLS, j.Rank, rank)
	}
	apart, err := j.shareMemory(ctx)
	if err != nil || len(apart) == 0 {
		return err
	}
	// A rank that has just died cannot be attached either. Before the job is refused for want of
	// shared memory, one more round shows whether all are alive.
	if slices.ContainsFunc(j.infos, func(c rankInfo) bool { return c.Transport == settings.Shm }) {
		if _, err := bootstrap.Exchange(ctx, j.session, true, false); err != nil {
			return err
		}
	}
	return j.linkHosts(ctx, apart)
}

func (j *joiner) mixedWords() bool {
	return slices.ContainsFunc(j.infos, func(c rankInfo) bool { return c.WordBits != bits.UintSize })
}

// processors returns what the ranks on this one's machine have between them, and whether
// ranks outnumber processors on every machine.
func (j *joiner) processors() (here cpu.Share, oversubscribedEverywhere bool) {
	own := &j.infos[j.Rank]
	ranks, cpus := map[string]int{}, map[string]cpu.Set{}
	for rank, c := range j.infos {
		if rank == j.Rank {
			here.Place = ranks[c.Machine]
		}
		set := cpus[c.Machine]
		set.Add(c.CPUs)
		ranks[c.Machine], cpus[c.Machine] = ranks[c.Machine]+1, set
		if c.Machine == own.Machine && c.Quota.Group == own.Quota.Group {
			here.QuotaRanks++
		}
	}
	here.Ranks, here.Processors, here.Quota = ranks[own.Machine], cpus[own.Machine].Count(), own.Quota
	return here, !slices.ContainsFunc(j.infos, func(c rankInfo) bool { return ranks[c.Machine] <= cpus[c.Machine].Count() })
}

var spinModes = map[string]engine.Spin{settings.Auto: engine.SpinAuto, settings.Never: engine.SpinNever, settings.Always: engine.SpinAlways}

func (j *joiner) engineConfig(share cpu.Share) engine.Config {
	sharesProcess := false
	for rank, c := range j.infos {
		sharesProcess = sharesProcess || rank != j.Rank && c.Process == cpu.Process()
	}
	return engine.Config{
		Rank: j.Rank, Size: j.Size, Logger: j.Logger, Meshes: j.meshes(),
		Spin: spinModes[j.Spin], Processors: share, SharesProcess: sharesProcess,
	}
}

func (j *joiner) meshes() (meshes []transport.Mesh) {
	if j.shm != nil {
		meshes = append(meshes, j.shm)
	}
	if j.tcp != nil {
		meshes = append(meshes, j.tcp)
	}
	return meshes
}

// undo releases what a failed join has made.
func (j *joiner) undo() {
	j.profile.Close()
	if j.engine != nil {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_ = j.engine.Close(ctx) // returns only that ending
		return
	}
	for _, m := range j.meshes() {
		m.Close()
	}
	if j.blocks != nil {
		j.blocks.Close()
	}
}
