package proc

import (
	"crypto/rand"
	"fmt"
	"runtime"
	"slices"

	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/profile"
	"github.com/weft/weft/internal/pt2pt"
)

// observers makes what is to watch the rank's calls. All ranks are checked if any asks for that.
func (j *joiner) observers() (o pt2pt.Observers, err error) {
	o.Check = slices.ContainsFunc(j.infos, func(c rankInfo) bool { return c.Check })
	if j.Profile == "" {
		return o, nil
	}
	own := j.infos[j.Rank]
	cfg := profile.Config{Dir: j.Profile, Rank: j.Rank, Size: j.Size, Job: []byte(rand.Text()), Clock: own.Stack, Lock: j.engine}
	if j.session != nil {
		cfg.Job = j.session.Job
	}
	if runtime.GOOS == "windows" { // whose wall clock steps by milliseconds
		cfg.Clock += own.Process
	}
	if j.profile, err = profile.Create(cfg); err != nil {
		return o, fmt.Errorf("%s: %w", settings.EnvProfile, err)
	}
	o.Profile = j.profile
	return o, nil
}
