package proctest

import (
	"slices"
	"time"
)

// Reset breaks the connections between two ranks once, as a firewall that forgets them
// does, and loses the bytes on their way. The ranks connect again and send those anew,
// so the program sees no error. Ranks that have not yet spoken have nothing to reset.
func (c *Cluster) Reset(a, b int) {
	c.t.Helper()
	c.checkLink("Reset", a, b)
	c.network.Reset(a, b)
}

// Cut breaks the connections between two ranks as Reset does, and leaves their attempts
// to connect unanswered until the link is healed.
func (c *Cluster) Cut(a, b int) {
	c.t.Helper()
	c.checkLink("Cut", a, b)
	c.cut(a, b)
}

// Isolate cuts every link between the given ranks and the rest. Since shared memory
// cannot be cut, they must be all the ranks of their hosts.
func (c *Cluster) Isolate(ranks ...int) {
	c.t.Helper()
	var rest []int
	for other := range c.hostOf {
		if !slices.Contains(ranks, other) {
			rest = append(rest, other)
		}
	}
	if len(ranks) == 0 || len(rest) == 0 {
		c.t.Fatalf("proctest: Isolate: name some of the ranks but not all, not %v", ranks)
	}
	for _, rank := range ranks {
		for _, other := range rest {
			c.checkLink("Isolate", rank, other)
			c.cut(rank, other)
		}
	}
}

func (c *Cluster) cut(a, b int) {
	c.network.Freeze(a, b)
	c.network.Freeze(b, a)
	c.network.Reset(a, b)
}

// Freeze holds whatever one rank sends to another until the link is healed, even the news
// that it has closed. Nothing is lost and neither rank is told. The other direction still
// flows, but no new connection forms between the two, and ranks connect on first use.
func (c *Cluster) Freeze(from, to int) {
	c.t.Helper()
	c.checkLink("Freeze", from, to)
	c.network.Freeze(from, to)
}

// Delay makes whatever passes between two ranks take d longer in each direction, in place
// of any earlier delay. The link carries about 8 MiB each way in that time.
func (c *Cluster) Delay(a, b int, d time.Duration) {
	c.t.Helper()
	c.checkLink("Delay", a, b)
	if d < 0 {
		c.t.Fatalf("proctest: Delay: %v is negative", d)
	}
	c.network.Delay(a, b, d)
	c.network.Delay(b, a, d)
}

// Heal ends any cut, freeze and delay between two ranks, in both directions. It does not
// bring back a rank that has been given up for dead.
func (c *Cluster) Heal(a, b int) {
	c.t.Helper()
	c.checkLink("Heal", a, b)
	c.network.Heal(a, b)
	c.network.Heal(b, a)
}

// HealAll heals every link.
func (c *Cluster) HealAll() { c.network.HealAll() }

func (c *Cluster) checkLink(call string, a, b int) {
	c.t.Helper()
	c.checkRank(call, a)
	c.checkRank(call, b)
	switch {
	case a == b:
		c.t.Fatalf("proctest: %s: rank %d has no link to itself", call, a)
	case c.hostOf[a] == c.hostOf[b]:
		c.t.Fatalf("proctest: %s: ranks %d and %d are on one host, where ranks share memory and no network "+
			"lies between them; give NewCluster a host for each", call, a, b)
	}
}
