package elastic

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTheChoiceOfACommit(t *testing.T) {
	none, old, next, later := commitID{}, commitID{3, 1}, commitID{3, 2}, commitID{5, 1}
	rank := func(committed, staged commitID, recovered int64) claim {
		return claim{Committed: committed, Staged: staged, Recovered: recovered}
	}
	newcomer := rank(none, none, 0)
	for name, c := range map[string]struct {
		claims []claim
		want   commitID
	}{
		"nothing":                        {[]claim{newcomer, rank(none, none, 2)}, none},
		"one has committed":              {[]claim{rank(old, next, 3), rank(next, none, 3), newcomer}, next},
		"the dead rank may have":         {[]claim{rank(old, next, 3), rank(old, next, 3), newcomer}, next},
		"one has not staged":             {[]claim{rank(old, next, 3), rank(old, none, 3)}, old},
		"a rank from before has no say":  {[]claim{rank(old, next, 3), rank(commitID{2, 9}, none, 2)}, next},
		"a later generation has dropped": {[]claim{rank(old, next, 3), rank(old, none, 4)}, old},
		"a rank returns with less":       {[]claim{rank(next, none, 3), rank(later, none, 5)}, later},
	} {
		if got := choose(c.claims); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestCopiesLieOnStayingRanksOfDifferentHostsWhereThereAreSeveral(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		claims := make([]claim, 1+random.IntN(12))
		machines, stacks := 1+random.Uint64N(4), 1+random.Uint64N(3)
		var staying []int
		for rank := range claims {
			claims[rank].Location = location{random.Uint64N(machines), random.Uint64N(stacks)}
			if rank == 0 || random.IntN(4) > 0 {
				staying = append(staying, rank)
			}
		}
		varies := func(level int) bool {
			return slices.ContainsFunc(staying, func(r int) bool { return claims[r].Location[level] != claims[0].Location[level] })
		}
		holders := place([]int{random.IntN(len(claims))}, pair(staying, claims), random.IntN(100))
		a, b := claims[holders[0]].Location, claims[holders[1]].Location
		if !slices.Contains(staying, holders[0]) || !slices.Contains(staying, holders[1]) || (holders[0] == holders[1]) != (len(staying) == 1) ||
			varies(0) && a[0] == b[0] || varies(1) && a == b {
			t.Fatalf("of %v, %v stay, and a shard goes to %v", claims, staying, holders)
		}
	}
}
