package cpu

import "math"

// A Quota is the limit that a cgroup sets on the processor time of its members.
type Quota struct {
	Processors float64 `json:",omitempty"` // how many it may keep busy, or zero for no limit
	Group      uint64  `json:",omitempty"` // tells the cgroups of one machine apart
}

// Usable returns how many processors this process can keep busy.
func Usable() int {
	count := Allowed().Count()
	if quota := OwnQuota().Processors; quota > 0 {
		return min(count, max(int(quota), 1))
	}
	return count
}

// A Share is what the ranks on one machine have between them.
type Share struct {
	Ranks, Processors int
	Place             int // how many of the ranks come before this one

	Quota      Quota // that of this rank's cgroup
	QuotaRanks int   // how many of the ranks are under it
}

// usable returns how many processors the ranks can keep busy. Within a quota, those that
// take turns on one of them waste none of it on spinning or waking.
func (s *Share) usable() int {
	if s.Quota.Processors > 0 && s.QuotaRanks == s.Ranks {
		return min(s.Processors, int(math.Ceil(s.Quota.Processors)))
	}
	return s.Processors
}

// Home returns this rank's processor, counting those allowed, when all are spread evenly
// over the usable ones. Different cgroups start at different places.
//
// Ranks that wait for each other do best to run at the same time, and they are most often next
// in rank order, or a power of two apart. Adding up the digits of their places parts most of both.
func (s *Share) Home() int {
	usable, digits := s.usable(), 0
	for place := s.Place; place > 0 && usable > 1; place /= usable {
		digits += place % usable
	}
	return (int(s.Quota.Group%uint64(s.Processors)) + digits%usable) % s.Processors
}

// Crowd returns how many ranks each usable processor has, rounded up.
func (s *Share) Crowd() int { return (s.Ranks + s.usable() - 1) / max(s.usable(), 1) }

// Oversubscribed reports whether the ranks outnumber the processors while so many sleep.
func (s *Share) Oversubscribed(sleeping int) bool { return s.Ranks-sleeping > s.usable() }

// OverQuota reports whether the ranks may exceed the quota while so many sleep.
func (s *Share) OverQuota(sleeping int) bool {
	return s.Quota.Processors > 0 && float64(min(s.QuotaRanks, s.Ranks-sleeping)) > s.Quota.Processors
}
