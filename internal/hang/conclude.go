package hang

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weft/weft/internal/bootstrap"
)

// maxFindings is how many conclusions of one kind are given.
const maxFindings = 3

// A job is all the ranks' parts, and what has been found in them.
type job struct {
	parts     []Part
	comms     map[string]Comm // those whose members are known
	explained map[call]bool   // the collectives that some member has not reached
	blamed    map[int]bool
	holders   map[lock]int // one for each
}

// A lock is that on one rank's part of a window, or with Any on all of them.
type lock struct {
	window string
	target int
}

// A call is one collective.
type call struct {
	comm   string
	number int
}

func newJob(parts []Part) *job {
	j := &job{parts: parts, comms: map[string]Comm{}, explained: map[call]bool{}, blamed: map[int]bool{}, holders: map[lock]int{}}
	world := Comm{Name: World}
	for rank, p := range parts {
		world.Members = append(world.Members, rank)
		for _, item := range p.Items {
			if item.Lock && item.State == UnderWay {
				j.holders[lock{item.Comm, item.Peer}] = rank
			}
		}
		for _, c := range p.Comms {
			if len(c.Members) > 0 && j.comms[c.Name].Name == "" {
				j.comms[c.Name] = c
			}
		}
	}
	j.comms[World] = world
	return j
}

func (j *job) has(rank int) bool { return rank >= 0 && rank < len(j.parts) }

// conclude returns the likeliest causes first.
func (j *job) conclude() []string {
	lines := slices.Concat(j.nearMisses(0, otherComm), j.unreachedCollectives(), j.awaitedByWildcard(), j.endsOfChains(), j.nearMisses(otherComm, otherSource))
	onlyCycle := lines == nil
	lines = append(lines, j.cycle()...)
	if onlyCycle { // A message from another source is mostly just early.
		lines = append(lines, j.nearMisses(otherSource, unrelated)...)
	}
	if lines == nil {
		return []string{"no rank waits for any other in particular"}
	}
	return lines
}

// needs returns what keeps a rank from going on. That is all that it has under way, if it
// waits or polls for no one thing.
func (p Part) needs() []Item {
	vague := slices.IndexFunc(p.Items, func(i Item) bool { return i.What == "" && i.Call != "" })
	var needs []Item
	for _, item := range p.Items {
		if item.State == UnderWay && vague >= 0 && !item.Lock {
			item.State, item.Call, item.At = Waiting, p.Items[vague].Call, p.Items[vague].At
		}
		if item.State == Waiting {
			needs = append(needs, item)
		}
	}
	return needs
}

// whereabouts says in brief what a rank is doing.
func (p Part) whereabouts() string {
	// A goroutine that waits for any rank is probably a listener, and not the one that is late.
	i := slices.IndexFunc(p.Items, func(i Item) bool { return i.State == Waiting && i.Peer != Any || i.State == Running })
	if i < 0 && len(p.Items) > 0 && p.Items[0].State == Waiting {
		i = 0
	}
	if i < 0 {
		return cmp.Or(p.Status, inNoCall)
	}
	return p.Items[i].fill(p.Items[i].brief())
}

// nearestMiss returns the receive and the message of a rank that come closest to matching, or nil.
func nearestMiss(p Part) (least distance, receive, message *Item) {
	least = unrelated
	needs := p.needs()
	if needs == nil {
		return least, nil, nil
	}
	for _, r := range append(needs, p.Items...) { // WaitAll waits for one at a time
		for _, m := range p.Items {
			if d := distanceOf(r, m); d < least {
				least, receive, message = d, &r, &m
			}
		}
	}
	return least, receive, message
}

func missWords(receive, message Item) string {
	wrong := "tag"
	switch distanceOf(receive, message) {
	case otherComm:
		wrong = "communicator"
	case otherSource:
		wrong = "source"
	}
	held := message.fill(message.operation())
	if message.Detail != "" {
		held += ", " + message.Detail
	}
	return fmt.Sprintf("%s, and holds %s: is the %s wrong?", receive.fill(receive.brief()), held, wrong)
}

// nearMisses names the messages whose distances from a receive are in a range.
func (j *job) nearMisses(from, to distance) (lines []string) {
	var first []int
	alike := map[string][]int{} // by the receive's line
	for rank, p := range j.parts {
		d, receive, _ := nearestMiss(p)
		if d < from || d >= to || d == otherSource && !j.blamed[rank] {
			continue
		}
		if alike[receive.At] == nil {
			first = append(first, rank)
		}
		alike[receive.At] = append(alike[receive.At], rank)
	}
	for _, rank := range first[:min(len(first), maxFindings)] {
		_, receive, message := nearestMiss(j.parts[rank])
		j.blamed[rank] = true
		lines = append(lines, sentence([]int{rank}, missWords(*receive, *message)))
		if others := alike[receive.At][1:]; len(others) > 0 {
			lines = append(lines, "the like holds for "+bootstrap.NameRanks(others))
		}
	}
	return lines
}

// unreachedCollectives names, for each communicator, the members that have yet to
// begin the earliest collective that others wait in.
func (j *job) unreachedCollectives() (lines []string) {
	waiting, example := map[call][]int{}, map[call]Item{}
	for rank, p := range j.parts {
		for _, item := range p.needs() {
			if c := (call{item.Comm, item.Collective}); c.number != 0 && !slices.Contains(last(waiting[c]), rank) {
				waiting[c], example[c] = append(waiting[c], rank), cmp.Or(example[c], item)
			}
		}
	}
	told := map[string]bool{}
	for _, c := range slices.SortedFunc(maps.Keys(waiting), func(a, b call) int { return cmp.Or(a.number-b.number, cmp.Compare(a.comm, b.comm)) }) {
		late := j.lateFor(c)
		j.explained[c] = late != nil
		if late == nil || told[c.comm] || len(told) == maxFindings {
			continue
		}
		told[c.comm] = true
		where := "it"
		if len(late) > 1 {
			where = fmt.Sprint("rank ", late[0])
		}
		for _, rank := range late {
			j.blamed[rank] = true
		}
		lines = append(lines, sentence(late, fmt.Sprintf("has not reached collective %d on %s (%s, in which %s); %s %s", c.number, c.comm,
			example[c].What, sentence(waiting[c], strings.TrimSuffix("waits at "+example[c].At, " at ")), where, j.parts[late[0]].whereabouts())))
	}
	return lines
}

func last(s []int) []int { return s[max(len(s)-1, 0):] }

func (j *job) lateFor(c call) (late []int) {
	for _, rank := range j.comms[c.comm].Members {
		if !j.has(rank) {
			continue
		}
		i := slices.IndexFunc(j.parts[rank].Comms, func(known Comm) bool { return known.Name == c.comm })
		if i >= 0 && j.parts[rank].Comms[i].Entered < c.number {
			late = append(late, rank)
		}
	}
	slices.Sort(late)
	return late
}

// awaited returns the items by which a rank needs particular others, apart from explained collectives.
func (j *job) awaited(rank int) []Item {
	items := slices.DeleteFunc(j.parts[rank].needs(), func(i Item) bool { return !j.has(i.Peer) || j.explained[call{i.Comm, i.Collective}] })
	for i, item := range items {
		for _, target := range []int{Any, item.Peer} {
			if holder, held := j.holders[lock{item.Comm, target}]; held && item.Lock {
				items[i].Peer = holder
			}
		}
	}
	return items
}

// endsOfChains names the ranks that others wait for, and that wait for none in particular themselves.
func (j *job) endsOfChains() (lines []string) {
	waiters := map[int][]int{}
	for rank := range j.parts {
		for _, item := range j.awaited(rank) {
			if !slices.Contains(last(waiters[item.Peer]), rank) {
				waiters[item.Peer] = append(waiters[item.Peer], rank)
			}
		}
	}
	var more []int
	for _, rank := range slices.Sorted(maps.Keys(waiters)) {
		p := j.parts[rank]
		switch {
		case j.blamed[rank] || slices.ContainsFunc(p.needs(), func(i Item) bool { return j.has(i.Peer) || i.Collective != 0 }):
		case len(lines) == maxFindings:
			more = append(more, rank)
		default:
			j.blamed[rank] = true
			lines = append(lines, fmt.Sprintf("%s, while %s", sentence([]int{rank}, p.whereabouts()), sentence(waiters[rank], "waits for it")))
		}
	}
	if more != nil {
		lines = append(lines, "the like holds for "+bootstrap.NameRanks(more))
	}
	return lines
}

// awaitedByWildcard names the members that could end the wait of the first rank to wait only for any of them.
func (j *job) awaitedByWildcard() []string {
	for rank, p := range j.parts {
		needs := p.needs()
		if len(needs) == 0 || slices.ContainsFunc(p.Items, func(i Item) bool { return i.State == Running }) ||
			slices.ContainsFunc(needs, func(i Item) bool { return i.Peer != Any }) {
			continue
		}
		busy := slices.DeleteFunc(slices.Sorted(slices.Values(j.comms[needs[0].Comm].Members)), func(member int) bool { return !j.isBusy(member) })
		if len(busy) == 0 {
			return nil
		}
		j.blamed[rank], j.blamed[busy[0]] = true, true
		lines := []string{fmt.Sprintf("%s, while %s", sentence(busy[:1], j.parts[busy[0]].whereabouts()), sentence([]int{rank}, p.whereabouts()))}
		if len(busy) > 1 {
			lines = append(lines, sentence(busy[1:], inNoCall+" either"))
		}
		return lines
	}
	return nil
}

// isBusy reports whether a rank is in the job, and waits for nothing.
func (j *job) isBusy(rank int) bool {
	return j.has(rank) && j.parts[rank].Status == "" && j.parts[rank].needs() == nil
}

// hasWayOut reports whether a rank waits for any one of several things, of which a busy rank can bring one about.
func (j *job) hasWayOut(rank int) bool {
	needs := j.parts[rank].needs()
	return slices.ContainsFunc(needs, func(i Item) bool { return i.What == "" }) && slices.ContainsFunc(needs, func(i Item) bool { return j.isBusy(i.Peer) })
}

// cycle describes the first ring of ranks of which each waits for the next.
func (j *job) cycle() []string {
	var ranks []int
	var items []Item
	const onPath, done = 1, 2
	marks := make([]uint8, len(j.parts))
	var search func(rank int) bool
	search = func(rank int) bool {
		if marks[rank] == onPath {
			start := slices.Index(ranks, rank)
			ranks, items = ranks[start:], items[start:]
			return true
		}
		if marks[rank] == done || j.hasWayOut(rank) {
			return false
		}
		marks[rank] = onPath
		for _, item := range j.awaited(rank) {
			ranks, items = append(ranks, rank), append(items, item)
			if search(item.Peer) {
				return true
			}
			ranks, items = ranks[:len(ranks)-1], items[:len(items)-1]
		}
		marks[rank] = done
		return false
	}
	for rank := range j.parts {
		if search(rank) {
			return []string{j.describeCycle(ranks, items)}
		}
	}
	return nil
}

func (j *job) describeCycle(ranks []int, items []Item) string {
	const maxSteps = 4
	var steps []string
	for i, rank := range ranks {
		j.blamed[rank] = true
		if i < maxSteps-1 || i == len(ranks)-1 {
			steps = append(steps, fmt.Sprintf("rank %d%s for rank %d", rank, strings.TrimSuffix(" at "+items[i].At, " at "), items[i].Peer))
		} else if i == maxSteps-1 {
			steps = append(steps, "and so on")
		}
	}
	return sentence(slices.Sorted(slices.Values(ranks)), "waits in a cycle: "+strings.Join(steps, ", "))
}
