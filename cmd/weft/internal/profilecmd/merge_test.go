package profilecmd

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/profile"
	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// profiled returns the analysed records of a real job.
func profiled(t *testing.T, c testjob.Config, n int, fn func(r *testjob.Rank)) *job {
	t.Helper()
	dir := testenv.TempDir(t)
	c.Run(t, n, fn, proc.WithProfile(dir))
	j, err := load([]string{dir})
	must(t, err)
	j.analyse()
	return j
}

// Each message has its own length, and they are received in another order than they were sent.
func TestEverySendFlowsToItsOwnReceive(t *testing.T) {
	const goroutines, each = 3, 24
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		j := profiled(t, c, 3, func(r *testjob.Rank) {
			next := (r.ID + 1) % r.Size
			r.Together(goroutines, func(g int) {
				comm, reqs := r.World, []*proc.Request(nil)
				for i := range each {
					id := g*each + i
					reqs = append(reqs, proc.Isend(comm, next, id, make([]byte, 1+id+i%2*70000)))
				}
				for _, i := range rand.New(rand.NewPCG(uint64(g), 1)).Perm(each) {
					if buf := make([]byte, 71000); i%3 == 0 {
						reqs = append(reqs, proc.Irecv(comm, proc.AnySource, g*each+i, buf))
					} else {
						_, err := proc.Recv(r.Ctx, comm, (r.ID+2)%r.Size, g*each+i, buf)
						r.Must(err)
					}
				}
				r.Must(proc.WaitAll(r.Ctx, reqs...))
			})
			r.Must(coll.Barrier(r.Ctx, r.World))
		})
		if len(j.flows) != 3*goroutines*each {
			t.Fatalf("%d flows", len(j.flows))
		}
		for _, f := range j.flows {
			if f.send.Tag != f.receive.Tag || f.send.Bytes != f.receive.Bytes || f.send.Bytes == 0 || f.receive.rank.number != (f.send.rank.number+1)%3 {
				t.Fatalf("%+v flows to %+v", *f.send.Event, *f.receive.Event)
			}
		}
		wantSoundTrace(t, j)
	})
}

// wantSoundTrace reads the trace as a viewer does.
func wantSoundTrace(t *testing.T, j *job) (text string) {
	t.Helper()
	var out strings.Builder
	must(t, j.writeTrace(&out))
	type event struct {
		Ph       string
		Pid, Tid int
		Ts, Dur  float64
		ID       int
	}
	var trace struct{ TraceEvents []event }
	must(t, json.Unmarshal([]byte(out.String()), &trace))
	const slack = 1e-6
	slicesOf, ends := map[int][]event{}, map[int]string{}
	for _, e := range trace.TraceEvents {
		if e.Ph == "X" {
			slicesOf[e.Tid] = append(slicesOf[e.Tid], e)
		}
	}
	for _, e := range trace.TraceEvents {
		if e.Ph == "s" || e.Ph == "f" {
			ends[e.ID] += e.Ph
			if !slices.ContainsFunc(slicesOf[e.Tid], func(s event) bool { return s.Pid == e.Pid && s.Ts <= e.Ts && e.Ts <= s.Ts+s.Dur+slack }) {
				t.Fatalf("%+v is in no slice", e)
			}
		}
	}
	for id := 1; id <= len(j.flows); id++ {
		if ends[id] != "sf" {
			t.Fatalf("flow %d has the ends %q", id, ends[id])
		}
	}
	return out.String()
}

func TestEachCallIsCountedOnceAtItsLineWithItsTraffic(t *testing.T) {
	for _, c := range []testjob.Config{{Path: testjob.Shm}, {Path: testjob.Mixed, Shrunk: true}} {
		j := profiled(t, c, 3, func(r *testjob.Rank) {
			word, parts := make([]int64, 1), [][]byte{make([]byte, 1), make([]byte, 10), make([]byte, 100)}
			w, err := osc.Allocate[int64](r.Ctx, r.World, 1)
			r.Must(errors.Join(err, w.Fence(r.Ctx)))
			if r.ID == 0 {
				r.Fails(w.Put(1, 0, make([]int64, 9)), osc.ErrRange)
				r.Must(errors.Join(w.Put(1, 0, word), w.Get(2, 0, make([]int64, 1))))
			}
			r.Must(errors.Join(w.Fence(r.Ctx), w.Free(r.Ctx), coll.Bcast(r.Ctx, r.World, 1, make([]byte, 1000))))
			_, err = coll.Alltoallv(r.Ctx, r.World, parts)
			r.Must(errors.Join(err, proc.WaitAll(r.Ctx, coll.Ireduce(r.World, 0, make([]byte, 10000), make([]byte, 10000), proc.Sum))))
			_, err = proc.Sendrecv(r.Ctx, r.World, r.ID, 0, word, r.ID, 0, word)
			r.Must(err)
		})
		var got []string
		for i, s := range j.ranks[0].Sites {
			if site := j.ranks[0].sites[i]; strings.HasSuffix(site.File, "merge_test.go") && s.Time > 0 {
				got = append(got, fmt.Sprint(site.Call, " ", s.Calls, " ", s.Bytes))
			}
		}
		want := []string{
			"Allocate 1 0", "Window.Fence 1 0", "Window.Put 1 0", "Window.Put 1 8", "Window.Get 1 8", "Window.Fence 1 0", "Window.Free 1 0",
			"Bcast 1 1000", "Alltoallv 1 110", "Ireduce 1 10000", "WaitAll 1 0", "Sendrecv 1 16",
		}
		if !slices.Equal(got, want) {
			t.Errorf("%v: the sites are %q, want %q", c, got, want)
		}
		if cells, _ := j.traffic(); fmt.Sprint(cells) != "[[8 18 100] [11001 8 1100] [10009 10 8]]" {
			t.Errorf("%v: the traffic is %v", c, cells)
		}
	}
}

func TestAProbeAndAnAgreementWaitForTheRankThatIsLate(t *testing.T) {
	j := profiled(t, testjob.Config{Path: testjob.Shm}, 2, func(r *testjob.Rank) {
		for _, call := range []string{"Probe", "Agree"} {
			r.Together(2, func(i int) {
				switch {
				case r.ID == 0 && i == 1:
					for !strings.Contains(r.Job.Report(), "in "+call+" from") && !strings.Contains(r.Job.Report(), "in Agree") {
						r.Must(r.Ctx.Err())
					}
					r.Signal(call)
				case i == 1:
				case r.ID == 0 && call == "Probe":
					_, err := r.World.Probe(r.Ctx, 1, 0)
					r.Must(err)
				default:
					if r.ID == 1 {
						r.Await(call)
					}
					if call == "Probe" {
						r.Must(proc.Send(r.Ctx, r.World, 0, 0, []byte{}))
					} else {
						_, err := r.World.Agree(r.Ctx, true)
						r.Must(err)
					}
				}
			})
		}
	})
	waits := 0
	for r, w := range j.waits {
		if r.number == 0 && w.cause.number == 1 {
			waits++
		}
	}
	if waits != 2 {
		t.Errorf("rank 0 has waited %d times for rank 1", waits)
	}
}

// A script makes up the records of a job.
type script []*profile.Record

func newScript(size int) (s script) {
	for rank := range size {
		h := profile.Header{Rank: uint32(rank), Size: uint32(size), Wall: 1, Stopped: 1}
		s = append(s, &profile.Record{Header: h, Traffic: make([]profile.Traffic, size), Sites: make([]profile.Site, 1)})
	}
	return s
}

func (s script) add(rank int, e profile.Event) {
	r := s[rank]
	e.Outcome = profile.Succeeded
	r.Events, r.Header.Events, r.Alive = append(r.Events, e), r.Header.Events+1, max(r.Alive, e.End)
}

func (s script) message(from, to int, number uint64, sent, posted, received int64) {
	s.add(from, profile.Event{Kind: profile.Send, Peer: int32(to), Number: number, Begin: sent, End: sent + 1})
	s.add(to, profile.Event{Kind: profile.Receive, Peer: int32(from), Number: number, Begin: posted, End: received})
}

func (s script) job() *job {
	j := newJob(s)
	j.analyse()
	return j
}

func (s script) summary() string {
	var out strings.Builder
	s.job().summarise(&out)
	return out.String()
}

const ms = int64(time.Millisecond)

// Rank 2 is late for rank 1, which is therefore the last to reach a barrier. Rank 2 also has a
// listener, which waits for rank 0 all the while.
func TestBlamePassesThroughTheRanksThatWereWaitingThemselves(t *testing.T) {
	s := newScript(256)
	s.message(2, 1, 1, 100*ms, 1, 101*ms)
	s.message(0, 2, 1, 104*ms, 1, 105*ms)
	for rank := range s {
		begin := map[int]int64{1: 102 * ms, 2: 101 * ms}[rank] + 1
		s.add(rank, profile.Event{Kind: profile.Exchange, Peer: profile.NoPeer, Number: 1, Begin: begin, End: 103 * ms})
	}
	got := s.summary()
	if !regexp.MustCompile(`^in 105ms, the others waited most for rank 2: 25.[4-7]s of the 2[56]`).MatchString(got) || strings.Count(got, "\n") > 15 {
		t.Errorf("the summary is:\n%s", got)
	}
}

func TestClocksThatDisagreeAreAlignedByWhatPassedBetweenThem(t *testing.T) {
	const latency = ms / 10
	started := []int64{5 * ms, 0, 9 * ms, 3 * ms} // in truth
	s := newScript(len(started))
	for rank, r := range s {
		r.Clock, r.Wall = uint64(rank), int64(rank+1)*int64(time.Hour)
	}
	message := func(from, to int, number uint64, at, takes int64) {
		s.message(from, to, number, at-started[from], at-started[to], at+takes-started[to])
	}
	message(0, 1, 1, 20*ms, latency)
	message(1, 0, 1, 21*ms, 7*ms)
	message(1, 0, 2, 30*ms, latency)
	message(3, 0, 1, 40*ms, latency) // which bounds rank 3's clock from only one side
	for _, rank := range []int{1, 2} {
		s.add(rank, profile.Event{Kind: profile.Exchange, Number: 1, Begin: 50*ms - started[rank], End: 50*ms + latency - started[rank]})
	}
	j := s.job()
	for _, r := range j.ranks[:3] {
		if r.offset != started[r.number] {
			t.Errorf("rank %d starts at %d, want %d", r.number, r.offset, started[r.number])
		}
	}
	for _, f := range j.flows {
		if f.receive.done() < f.send.begin() {
			t.Errorf("a message from rank %d arrives before it is sent", f.send.rank.number)
		}
	}
}

func TestNamesFromTheProgramStayText(t *testing.T) {
	const name = "</title><script>\"&\\\x1b[2J\t"
	s := newScript(2)
	s.message(0, 1, 1, 1, 1, 5)
	for _, r := range s {
		site := &r.Sites[0]
		r.Traffic[0].Sent, site.Line = 5, 3
		for _, field := range [][]byte{r.Host[:], site.Call[:], site.Function[:], site.File[:]} {
			copy(field, name+"\xff")
		}
	}
	quoted, _ := json.Marshal(name)
	if trace := wantSoundTrace(t, s.job()); !strings.Contains(trace, `"name":`+string(quoted)) {
		t.Errorf("the trace is:\n%s", trace)
	}
	var picture strings.Builder
	must(t, s.job().writeTraffic(&picture))
	found := false
	for d := xml.NewDecoder(strings.NewReader(picture.String())); ; {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		text, _ := token.(xml.CharData)
		found = found || strings.Contains(string(text), printable(name))
	}
	if !found || strings.ContainsAny(s.summary(), "\x1b\t") {
		t.Errorf("the picture is:\n%s\nand the summary:\n%q", &picture, s.summary())
	}
}

func TestThePictureOfALargeJobHasBlocksOfRanks(t *testing.T) {
	s := newScript(1000)
	for _, r := range s {
		for peer := range r.Traffic {
			r.Traffic[peer].Sent = 1
		}
	}
	var picture strings.Builder
	must(t, s.job().writeTraffic(&picture))
	if text := picture.String(); len(text) > 1<<20 || !strings.Contains(text, "ranks 0-15 to ranks 992-999: 128 B") {
		t.Errorf("the picture has %d bytes:\n%.2000s", len(text), text)
	}
}

func TestWhatIsMissingIsNoted(t *testing.T) {
	earlier, latest := testenv.TempDir(t), testenv.TempDir(t)
	c := testjob.Config{Path: testjob.Shm}
	c.Run(t, 2, func(*testjob.Rank) {}, proc.WithProfile(earlier))
	c.Run(t, 8, func(r *testjob.Rank) {
		for i := 0; r.ID == 0 && i < 70000; i++ {
			r.Must(proc.Send(r.Ctx, r.World, proc.Null, 0, []byte{}))
		}
	}, proc.WithProfile(latest))
	must(t, os.WriteFile(profile.Path(latest, 3), []byte("damaged"), 0o600))
	j, err := load([]string{earlier, latest})
	must(t, err)
	j.analyse()
	var out strings.Builder
	j.summarise(&out)
	for _, want := range []string{"earlier jobs are left out (2)", "no record of rank 3", "rank-3.record: this is not", "earliest 4465 events were dropped", " 70000 ", "in the last "} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the summary lacks %q:\n%s", want, &out)
		}
	}
	if err := merge([]string{testenv.TempDir(t)}, io.Discard, ""); err == nil || !strings.Contains(err.Error(), "no rank has") {
		t.Errorf("an empty folder gives %v", err)
	}
	if err := merge([]string{filepath.Join(latest, "absent")}, io.Discard, ""); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing folder gives %v", err)
	}
}
