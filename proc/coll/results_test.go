package coll_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
)

// operatorsOf returns the operators that take different routes through c.
func operatorsOf(c collective) []operator {
	if c.has(reducing) {
		return []operator{sum, compose}
	}
	return []operator{sum}
}

// matchReference runs every collective from every root, at each count and with
// both kinds of operator. The overlaps take turns. Among more than five ranks so
// do the counts and the roots, after the first root, unless the slow tests are asked for.
func (m member) matchReference(counts ...int) {
	seed, turn := m.size, slices.Index(paths, m.Config.Path)
	for _, c := range m.sample(0) {
		roots := 1
		if c.has(rooted) {
			roots = m.size
		}
		for root := range roots {
			for i, count := range counts {
				if m.size > 5 && root > 0 && i != (root+turn)%(m.size/4*len(counts)) && !testjob.Long() {
					continue
				}
				for _, op := range operatorsOf(c) {
					seed++
					m.Must(m.try(c, trial{root: root, count: count, operator: op, overlap: overlaps[seed%len(overlaps)], seed: seed}))
				}
			}
		}
	}
}

func TestEveryCollectiveMatchesTheReference(t *testing.T) {
	sizes := []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 17}
	if testing.Short() {
		sizes = []int{1, 2, 3, 4, 7}
	}
	eachPath(t, sizes, func(m member) {
		if m.size > 6 && !testjob.Long() {
			m.matchReference(few, many)
			return
		}
		// Nine elements are just over the threshold, and leave some rank with one or none.
		m.matchReference(0, few, 9, many)
	})
}

func TestResultsHoldOverSeveralPiecesAndRounds(t *testing.T) {
	sizes := []int{2, 3, 5}
	if testjob.Long() {
		sizes = []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 17}
	}
	eachPath(t, sizes, func(m member) {
		for seed, c := range m.sample(0) {
			for i, op := range operatorsOf(c) {
				m.Must(m.try(c, trial{root: seed % m.size, count: lots, operator: op, overlap: overlaps[(seed+i+m.size)%len(overlaps)], seed: seed}))
			}
		}
	})
}

func TestEachRankChoosesItsOwnForm(t *testing.T) {
	eachPath(t, []int{2, 5}, func(m member) {
		for seed, first := range kinds() {
			// These two have other lengths than the rest of their kinds.
			choices := slices.DeleteFunc(having(0), func(c collective) bool {
				return c.kind != first.kind || c.name == "AllreduceOne" || strings.HasSuffix(c.name, "unequal")
			})
			for turn := range choices {
				for _, op := range operatorsOf(first) {
					a := trial{root: turn % m.size, count: []int{many, few, lots}[(seed+turn)%3], operator: op, seed: seed}
					m.Must(m.try(choices[(turn+m.me)%len(choices)], a))
				}
			}
		}
		for turn := range 4 {
			name := []string{"AllreduceOne", "Allreduce", "Iallreduce", "AllreduceInit"}[(turn+m.me)%4]
			m.Must(m.try(named(name), trial{count: 1, operator: []operator{sum, compose}[turn%2], seed: turn}))
		}
	})
}

func TestResultsHoldAcrossProcesses(t *testing.T) {
	for _, c := range []testjob.Config{{Path: testjob.Shm}, {Path: testjob.TCP}, shrunk(testjob.Mixed)} {
		t.Run(c.String(), func(t *testing.T) {
			c.Spawn(t, 5, inWorld(func(m member) { m.matchReference(0, few, 1031) })).Wait()
		})
	}
}

func TestResultsHoldHoweverRanksLieOnHosts(t *testing.T) {
	for _, hosts := range []string{"aba", "abbb", "aaaab", "ababab", "abbcccd", "abccbaab"} {
		t.Run(hosts, func(t *testing.T) {
			shrunk(testjob.Mixed).Run(t, len(hosts), inWorld(func(m member) { m.matchReference(few, many) }), onHosts(hosts))
		})
	}
}

func TestResultsFollowTheOrderOfTheCommunicator(t *testing.T) {
	shrunk(testjob.Mixed).Run(t, 7, inWorld(func(m member) {
		host, err := m.comm.SplitHost(m.Ctx)
		m.Must(err)
		reversed := m.split(0, -m.me)
		for _, sub := range []member{reversed, m.split(0, m.me*3%7), reversed.split(m.me%2, 0), in(m.Rank, host)} {
			sub.matchReference(few, many)
		}
	}))
}

func TestOverlappingBuffersActAsIfSendWereCopied(t *testing.T) {
	eachPath(t, []int{1, 2, 5}, func(m member) {
		seed := 0
		for _, c := range m.sample(twoBuffers) {
			for _, overlap := range overlaps {
				for _, count := range []int{2, many} {
					for _, op := range operatorsOf(c) {
						seed++
						m.Must(m.try(c, trial{root: seed / 3 % m.size, count: count, operator: op, overlap: overlap, seed: seed}))
					}
				}
			}
		}
	})
}

func TestEachRankChoosesItsOwnOverlap(t *testing.T) {
	eachPath(t, []int{4}, func(m member) {
		for _, c := range m.sample(twoBuffers) {
			for turn := range overlaps {
				overlap := overlaps[(turn+m.me)%len(overlaps)]
				m.Must(m.try(c, trial{root: turn % m.size, count: []int{2, many}[turn%2], overlap: overlap, seed: turn}))
			}
		}
	})
}
