package roster

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// A scene drives a roster by hand. A process is named by its rank and a letter, as in "2a".
type scene struct {
	*testing.T
	roster
	now      time.Time
	sizes    Sizes
	statuses map[string]status
}

func newScene(t *testing.T, launched int, sizes Sizes) *scene {
	now := time.Unix(1000, 0)
	return &scene{t, roster{launched: launched, began: now, seats: map[int]*seat{}}, now, sizes, map[string]status{}}
}

// formed returns a scene whose first generation runs, and has committed.
func formed(t *testing.T, launched int, sizes Sizes) *scene {
	s := newScene(t, launched, sizes)
	for rank := range sizes.First {
		s.come(fmt.Sprint(rank, "a"))
	}
	s.pass(patienceForFirst)
	s.run()
	return s
}

// successor returns the scene of another rank 0, to which the same processes can come.
func (s *scene) successor() *scene {
	next := newScene(s.T, 0, s.sizes)
	for name, st := range s.statuses {
		st.Last, st.Phase = s.current, waiting
		next.statuses[name] = st
	}
	return next
}

func (s *scene) come(names ...string) (last verdict) {
	for _, name := range names {
		st, known := s.statuses[name]
		if !known {
			st = status{Rank: int(name[0] - '0'), Process: name, Program: name, Sizes: s.sizes, Timeout: time.Minute}
		}
		s.statuses[name], last = st, s.admit(st)
		s.pass(0)
	}
	return last
}

func (s *scene) set(change func(*status), names ...string) {
	for _, name := range names {
		st := s.statuses[name]
		change(&st)
		s.statuses[name] = st
		s.update(st)
		s.pass(0)
	}
}

func (s *scene) members() (names []string) {
	if s.current != nil && !s.over {
		for _, p := range s.current.Members {
			names = append(names, p.Process)
		}
	}
	return names
}

func (s *scene) run() {
	n := s.current.Number
	s.set(func(st *status) { st.Seen, st.Phase, st.Committed, st.Progressed = n, running, n, n }, s.members()...)
}

func (s *scene) wait(names ...string) { s.set(func(st *status) { st.Phase = waiting }, names...) }
func (s *scene) leave(name string) {
	s.set(func(st *status) { st.Leaving, st.Phase = true, waiting }, name)
}

func (s *scene) drop(silent bool, ranks ...int) {
	for _, rank := range ranks {
		s.lose(s.seat(rank), silent, s.now)
		s.pass(0)
	}
}

func (s *scene) pass(d time.Duration) {
	s.now = s.now.Add(d)
	s.decide(s.now)
}

func (s *scene) want(members string) {
	s.Helper()
	if got := strings.Join(s.members(), " "); got != members {
		s.Fatalf("the generation has %q, not %q; the roster says %q and %v", got, members, s.waiting, s.verdict)
	}
}

func TestABrokenConnectionDoesNotEndAGenerationThatRuns(t *testing.T) {
	s := formed(t, 0, Sizes{3, 1, 3})
	s.drop(false, 1)
	s.pass(time.Hour)
	s.come("1a")
	if s.want("0a 1a 2a"); s.current.Number != 1 {
		t.Errorf("generation %d has formed", s.current.Number)
	}
}

func TestOfTwoRostersAcrossASplitAtMostOneGoesOn(t *testing.T) {
	for size := 3; size <= 6; size++ {
		for near := 1; near < size; near++ {
			old := formed(t, 0, Sizes{size, 1, size})
			rival := old.successor()
			rival.come("0b")
			for rank := range size {
				if name := fmt.Sprint(rank, "a"); rank < near {
					old.wait(name)
				} else {
					old.drop(true, rank)
					rival.come(name)
				}
			}
			old.pass(time.Hour)
			rival.pass(time.Hour)
			oldGoes, rivalGoes := old.members() != nil, rival.members() != nil
			if near > 1 && oldGoes == rivalGoes || oldGoes != (2*near >= size) {
				t.Errorf("with %d of %d on the first side, the two have %v and %v", near, size, old.members(), rival.members())
			}
		}
	}
}

func TestALaunchersRosterDoesNotSupersedeAGenerationThatItCannotHear(t *testing.T) {
	s := formed(t, 4, Sizes{4, 2, 4})
	s.drop(false, 0, 1)
	s.wait("2a", "3a")
	s.pass(patienceForSeveral)
	s.run()
	s.want("2a 3a")
	s.drop(true, 2, 3)
	s.come("0b", "1b")
	s.pass(time.Hour)
	s.want("")
	s.seat(2).gone, s.seat(3).gone = true, true
	s.pass(0)
	s.want("0b 1b")
}

func TestASuccessorWaitsForTheRanksThatItHasNotSeenGo(t *testing.T) {
	s := formed(t, 0, Sizes{5, 1, 5}).successor()
	s.come("0b", "1a", "2a", "3a")
	s.pass(time.Minute - 1)
	s.want("")
	s.pass(1)
	s.want("0b 1a 2a 3a")
}

func TestARankThatLeavesWaitsForOneThatMayTakeOver(t *testing.T) {
	s := formed(t, 2, Sizes{2, 2, 2})
	s.drop(false, 0)
	s.leave("1a")
	s.come("0b")
	s.want("0b 1a")
	if !s.current.IsHandover() || s.seat(1).verdict.Kind != undecided {
		t.Fatalf("before the handover %v, the verdict is %v", s.current, s.seat(1).verdict)
	}
	s.run()
	if s.seat(1).verdict.Kind != dismissed || !s.replace(1, Succeeded) {
		t.Errorf("after it the verdict is %v, or the job wants no replacement", s.seat(1).verdict)
	}
}

func TestAJobThatStartedAfreshGivesWayToOneThatHasState(t *testing.T) {
	old := formed(t, 0, Sizes{1, 1, 3})
	old.come("1a")
	old.wait("0a")
	old.run()
	s := old.successor()
	s.come("0b")
	s.pass(patienceForFirst)
	s.want("0b")
	for range 2 {
		if v := s.come("1a"); v.Kind != taken || s.verdict.Kind != failed {
			t.Fatalf("the survivor hears %v, and the new job %v", v, s.verdict)
		}
	}
}

func TestALauncherIsToldWhichRanksToStartAgain(t *testing.T) {
	s := newScene(t, 2, Sizes{2, 2, 2})
	for range 2 * maxStarts {
		if s.replace(0, Succeeded) || !s.replace(0, Failed) {
			t.Fatal("in a job that is not elastic, just the ranks that fail are")
		}
	}
	s.come("0a")
	for s.replace(1, Failed) {
	}
	if s.seat(1).starts != maxStarts+1 || !strings.Contains(s.verdict.Reason, "rank 1 crashes at every start") {
		t.Errorf("after %d starts the verdict is %v", s.seat(1).starts, s.verdict)
	}

	s = formed(t, 2, Sizes{2, 2, 2})
	s.set(func(st *status) { st.Verdict.Kind = finished }, "0a")
	if s.replace(0, Failed) || !s.replace(1, Killed) || s.come("1b").Kind != finished {
		t.Error("after the end, only a rank that is killed is, and hears that")
	}
}

func FuzzAnyStatusesLeaveGenerationsValidAndRising(f *testing.F) {
	hello := func(rank int, more string) string {
		return fmt.Sprintf(`{"Rank":%d,"Process":"p%[1]d","Sizes":{"First":2,"Least":1,"Most":3}%s}`+"\n", rank, more)
	}
	f.Add(hello(0, "") + hello(1, "") + hello(1, `,"Seen":1,"Leaving":true`) + hello(0, `,"Seen":1`) + "\n" + hello(2, ""))
	f.Add(hello(1, `,"Seen":7,"Last":{"Job":"j","Number":7,"Members":[{"Rank":1,"Process":"p1","Leaving":true},{"Rank":9}]}`) + hello(0, "") + "\n\n")
	f.Add(hello(0, `,"Progressed":1,"Verdict":{"Kind":9}`) + `{"Rank":-1}` + "\n" + `{"Last":{"Members":[]}}`)
	f.Fuzz(func(t *testing.T, lines string) {
		s, number := newScene(t, 0, Sizes{}), 0
		for line := range strings.Lines(lines) {
			var st status
			if decode([]byte(line), &st) == nil {
				s.admit(st)
			} else if present := s.present(); len(present) > 0 {
				s.lose(present[0], len(line)%2 == 0, s.now)
			}
			if s.pass(time.Second); s.current == nil {
				continue
			}
			frame, _ := json.Marshal(view{Generation: s.current})
			if decode(frame, new(view)) != nil || s.current.Number < number || !s.over && slices.ContainsFunc(s.current.Members, func(p Place) bool { return p.Process == "" }) {
				t.Fatalf("after generation %d comes %+v", number, s.current)
			}
			number = s.current.Number
		}
	})
}
