package cpu

import (
	"slices"
	"testing"
)

func TestOnlyRanksThatAreAwakeCountAgainstProcessorsAndQuota(t *testing.T) {
	for _, c := range []struct {
		share                     Share
		sleeping                  int
		oversubscribed, overQuota bool
	}{
		{Share{Ranks: 4, Processors: 4}, 0, false, false},
		{Share{Ranks: 5, Processors: 4, QuotaRanks: 5}, 0, true, false},
		{Share{Ranks: 5, Processors: 4}, 1, false, false},
		{Share{Ranks: 2, Processors: 8, Quota: Quota{Processors: 2}, QuotaRanks: 2}, 0, false, false},
		{Share{Ranks: 2, Processors: 8, Quota: Quota{Processors: 1.5}, QuotaRanks: 2}, 0, false, true},
		{Share{Ranks: 2, Processors: 8, Quota: Quota{Processors: 1.5}, QuotaRanks: 2}, 1, false, false},
		{Share{Ranks: 2, Processors: 8, Quota: Quota{Processors: 1}, QuotaRanks: 2}, 0, true, true},
		// Some ranks are outside the cgroup, and the sleepers may be among those.
		{Share{Ranks: 8, Processors: 4, Quota: Quota{Processors: 2}, QuotaRanks: 2}, 0, true, false},
		{Share{Ranks: 8, Processors: 4, Quota: Quota{Processors: 2}, QuotaRanks: 3}, 5, false, true},
	} {
		if got := c.share.Oversubscribed(c.sleeping); got != c.oversubscribed {
			t.Errorf("%+v with %d asleep: Oversubscribed is %t", c.share, c.sleeping, got)
		}
		if got := c.share.OverQuota(c.sleeping); got != c.overQuota {
			t.Errorf("%+v with %d asleep: OverQuota is %t", c.share, c.sleeping, got)
		}
	}
}

func TestRanksSpreadApartOverTheProcessorsThatTheyCanUse(t *testing.T) {
	for _, c := range []struct {
		share Share
		homes []int
	}{
		{Share{Ranks: 5, Processors: 2}, []int{0, 1, 1, 0, 1}},
		{Share{Ranks: 8, Processors: 3}, []int{0, 1, 2, 1, 2, 0, 2, 0}},
		{Share{Ranks: 3, Processors: 1}, []int{0, 0, 0}},
		{Share{Ranks: 4, Processors: 8, Quota: Quota{Processors: 1.5, Group: 15}, QuotaRanks: 4}, []int{7, 0, 0, 7}},
	} {
		var homes []int
		for c.share.Place = range c.share.Ranks {
			homes = append(homes, c.share.Home())
		}
		if !slices.Equal(homes, c.homes) {
			t.Errorf("%+v: the homes are %v", c.share, homes)
		}
	}
}
