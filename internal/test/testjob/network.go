package testjob

import (
	"strconv"
	"testing"

	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/transport/faultnet"
	"github.com/weft/weft/proc"
)

// NewNetwork returns a network that ends with the test, and the option that leads a rank's
// dials through it.
func NewNetwork(t *testing.T) (*faultnet.Network, proc.Option) {
	n := faultnet.New()
	t.Cleanup(n.Close)
	return n, func(g *settings.Given) { g.Detour = n.Detour(rankOf(g)) }
}

// OnHosts returns the option that puts each rank on the pretended host of its letter.
func OnHosts(letters string) proc.Option {
	return func(g *settings.Given) {
		g.Vars[settings.EnvTransport], g.Vars[settings.EnvHost] = settings.Auto, string(letters[rankOf(g)])
	}
}

// rankOf must follow the option that gives the rank.
func rankOf(g *settings.Given) int {
	rank, _ := strconv.Atoi(g.Vars[settings.EnvRank])
	return rank
}
