package grid

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestChosenAxesAreAsEvenAsTheyCanBe(t *testing.T) {
	for _, c := range []struct {
		ranks int
		given []int
		want  string
	}{
		{1, nil, "[]"}, {7, []int{0, 0}, "[7 1]"}, {72, []int{0, 0}, "[9 8]"}, {16, []int{0, 0, 0}, "[4 2 2]"}, {360, []int{0, 0, 0}, "[9 8 5]"},
		{24, []int{0, 2, 0}, "[4 2 3]"}, {1 << 16, []int{0, 0, 0, 0}, "[16 16 16 16]"},
	} {
		g := Grid{axes: make([]Axis, len(c.given))}
		for i, n := range c.given {
			g.axes[i].Ranks = n
		}
		if err := choose(g.axes, c.ranks); err != nil || fmt.Sprint(g.lengths()) != c.want {
			t.Errorf("%d ranks on %v gave %v and %v, want %s", c.ranks, c.given, g.lengths(), err, c.want)
		}
	}
}

func TestEveryRankGetsAPlaceOfItsOwn(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		var hosts []int
		unit := 1 + random.IntN(6)
		for host := range 1 + random.IntN(5) {
			for range unit * (1 + random.IntN(3)) {
				hosts = append(hosts, host)
			}
		}
		random.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
		g, taken := Grid{axes: make([]Axis, 1+random.IntN(3))}, make([]bool, len(hosts))
		g.axes[0].Periodic = random.IntN(2) == 0
		if err := choose(g.axes, len(hosts)); err != nil {
			t.Fatal(err)
		}
		for rank := range hosts {
			place := g.place(hosts, rank)
			if taken[place] {
				t.Fatalf("on %v with hosts %v, two ranks have place %d", g.axes, hosts, place)
			}
			taken[place] = true
		}
	}
}
