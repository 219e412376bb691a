package launch

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/weft/weft/internal/bootstrap/settings"
)

// These tell a program its place among the ranks of its host, as for choosing a device.
const (
	envLocalRank = "WEFT_LOCAL_RANK"
	envLocalSize = "WEFT_LOCAL_SIZE"
)

// environ returns the launcher's environment with the spec's additions. Where
// a name repeats, os/exec keeps the last value.
func (s *Spec) environ() []string {
	return append(inheritedEnv(), s.Env...)
}

// inheritedEnv leaves out the profile of a job whose rank has started this launcher, since the new
// job's records would replace that one's.
func inheritedEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, settings.EnvProfile+"=") && os.Getenv(settings.EnvJoined) != ""
	})
}

// getenv returns the value that the ranks will see for a variable.
func (s *Spec) getenv(name string) string {
	value, _ := s.lookupEnv(name)
	return value
}

func (s *Spec) lookupEnv(name string) (string, bool) {
	if value, ok := lastValue(s.Env, name); ok {
		return value, true
	}
	return os.LookupEnv(name)
}

func lastValue(env []string, name string) (string, bool) {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// passedEnv returns what other hosts add to their own environments: the WEFT_
// settings, less those that belong to another job or to this host alone, and
// then the chosen variables.
func (s *Spec) passedEnv() []string {
	private := []string{
		settings.EnvRank, settings.EnvSize, settings.EnvRoot, settings.EnvServed,
		settings.EnvSecret, settings.EnvSecretFile, settings.EnvJoined, envMark, EnvSSH,
	}
	inherited := slices.DeleteFunc(inheritedEnv(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !strings.HasPrefix(name, "WEFT_") || slices.Contains(private, name)
	})
	return slices.Concat(inherited, s.Env, s.Remote.Env)
}

// rankEnv returns the environment with which a rank joins the rendezvous at root.
// Local lists the ranks of its host, in order.
func (s *Spec) rankEnv(rank int, local []int, root, secret string) []string {
	// An inherited secret file belongs to some other job.
	env := slices.DeleteFunc(s.environ(), func(entry string) bool {
		return strings.HasPrefix(entry, settings.EnvSecretFile+"=")
	})
	localRank, _ := slices.BinarySearch(local, rank)
	env = append(env,
		envLocalRank+"="+strconv.Itoa(localRank),
		envLocalSize+"="+strconv.Itoa(len(local)),
		settings.EnvRank+"="+strconv.Itoa(rank),
		settings.EnvSize+"="+strconv.Itoa(s.Ranks),
		settings.EnvRoot+"="+root,
		settings.EnvServed+"=1",
		settings.EnvSecret+"="+secret,
	)
	if s.Transport != "" {
		env = append(env, settings.EnvTransport+"="+s.Transport)
	}
	if s.Profile != "" {
		env = append(env, settings.EnvProfile+"="+s.Profile)
	}
	if s.Checking {
		env = append(env, settings.EnvCheck+"=1")
	}
	if s.Debug {
		env = append(env, s.debugEnv()...)
	}
	if s.FakeHosts > 0 {
		env = append(env, settings.EnvHost+"="+s.Host(rank))
	}
	return append(env, settings.EnvOuter+"="+settings.Marks(func(name string) (string, bool) { return lastValue(env, name) }))
}
