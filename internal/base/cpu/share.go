package cpu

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

	Quota      float64 // that of this rank's cgroup, in processors, or zero
	QuotaRanks int     // how many of the ranks are under it
}

// Oversubscribed reports whether the ranks outnumber the processors while so many sleep.
func (s *Share) Oversubscribed(sleeping int) bool { return s.Ranks-sleeping > s.Processors }

// OverQuota reports whether the ranks may exceed the quota while so many sleep.
func (s *Share) OverQuota(sleeping int) bool {
	return s.Quota > 0 && float64(min(s.QuotaRanks, s.Ranks-sleeping)) > s.Quota
}
