package hang

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weft/weft/internal/bootstrap"
)

// maxGroups is how many kinds of rank a report describes.
const maxGroups = 24

// Report returns lines that give a conclusion, then what the ranks are doing, with like
// ones together, and then what the communicators are. There is a part for each rank.
func Report(parts []Part) []string {
	j := newJob(parts)
	lines := append(j.conclude(), "the ranks are doing this:")
	groups := fold(parts)
	// If there are too many, those that the conclusion blames are kept.
	if len(groups) > maxGroups {
		blamed := func(g group) bool { return slices.ContainsFunc(g.ranks, func(rank int) bool { return j.blamed[rank] }) }
		groups = append(slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return !blamed(g) }), slices.DeleteFunc(groups, blamed)...)
	}
	var rest []int
	for i, g := range groups {
		if i < maxGroups {
			lines = append(lines, g.lines(len(parts))...)
		} else {
			rest = append(rest, g.ranks...)
		}
	}
	if slices.Sort(rest); rest != nil {
		lines = append(lines, sentence(rest, "is left out"))
	}
	return append(lines, legend(j.comms, lines)...)
}

// Lines returns one rank's part alone.
func (p Part) Lines(rank int) []string {
	lines := group{[]int{rank}, []Part{p}}.lines(0)
	if _, receive, message := nearestMiss(p); receive != nil {
		lines = slices.Insert(lines, 0, sentence([]int{rank}, missWords(*receive, *message)))
	}
	return append(lines, legend(newJob([]Part{p}).comms, lines)...)
}

// legend describes the communicators that some lines name.
func legend(comms map[string]Comm, lines []string) (described []string) {
	text := strings.Join(lines, "\n")
	for _, name := range slices.Sorted(maps.Keys(comms)) {
		if c := comms[name]; name != World && strings.Contains(text, name) {
			described = append(described, fmt.Sprintf("%s is of %s%s", name, bootstrap.NameRanks(slices.Sorted(slices.Values(c.Members))), c.Origin))
		}
	}
	return described
}

// A group is some ranks whose parts differ only in peers, tags and times.
type group struct {
	ranks []int
	parts []Part
}

func fold(parts []Part) (groups []group) {
	places := map[string]int{}
	for rank, p := range parts {
		shape := fmt.Sprint(p.Status, p.Omitted > 0)
		for _, item := range p.Items {
			item.For, item.Count = 0, 0
			shape += fmt.Sprint("\n", item.words(), item.Peer == Any, item.Tag == Any)
		}
		place, known := places[shape]
		if !known {
			place, places[shape], groups = len(groups), len(groups), append(groups, group{})
		}
		g := &groups[place]
		g.ranks, g.parts = append(g.ranks, rank), append(g.parts, p)
	}
	return groups
}

// lines gives the least time and count among the group's ranks, which are of a job of the given size.
func (g group) lines(size int) (lines []string) {
	first := g.parts[0]
	if first.Status != "" || len(first.Items) == 0 {
		return []string{sentence(g.ranks, cmp.Or(first.Status, inNoCall))}
	}
	for i, item := range first.Items {
		var peers, tags []int
		for _, p := range g.parts {
			peers, tags = append(peers, p.Items[i].Peer), append(tags, p.Items[i].Tag)
			item.For, item.Count = min(item.For, p.Items[i].For), min(item.Count, p.Items[i].Count)
		}
		lines = append(lines, sentence(g.ranks, fill(item.words(), g.spellPeers(peers, size), spellRange("tag", tags))))
	}
	if first.Omitted > 0 {
		lines = append(lines, sentence(g.ranks, "has more than is listed here"))
	}
	return lines
}

const inNoCall = "is in no call that waits"

// spellPeers names the peers of the group's ranks, by their distance if that is the same for all.
func (g group) spellPeers(peers []int, size int) string {
	if slices.Min(peers) == slices.Max(peers) {
		return spellRange("rank", peers)
	}
	ahead := func(i int) int { return (peers[i] - g.ranks[i] + size) % size }
	for i := range peers {
		if ahead(i) != ahead(0) {
			return spellRange("rank", peers)
		}
	}
	switch distance := ahead(0); {
	case distance == 0:
		return "their own rank"
	case distance == 1:
		return "the next rank"
	case distance == size-1:
		return "the previous rank"
	case distance <= size/2:
		return fmt.Sprintf("the rank %d higher", distance)
	}
	return fmt.Sprintf("the rank %d lower", size-ahead(0))
}

func spellRange(noun string, numbers []int) string {
	if least, most := slices.Min(numbers), slices.Max(numbers); least != most {
		return fmt.Sprintf("a %s between %d and %d", noun, least, most)
	}
	return spell(noun, numbers[0])
}
