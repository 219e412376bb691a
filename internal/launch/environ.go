package launch

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/weft/weft/internal/settings"
)

// environ returns the launcher's environment with the spec's additions. Where
// a name repeats, os/exec keeps the last value.
func (s *Spec) environ() []string {
	return append(os.Environ(), s.Env...)
}

// getenv returns the value that the ranks will see for a variable.
func (s *Spec) getenv(name string) string {
	for _, entry := range slices.Backward(s.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return os.Getenv(name)
}

// rankEnv returns the environment with which a rank joins the rendezvous at root.
func (s *Spec) rankEnv(rank int, root, secret string) []string {
	// An inherited secret file belongs to some other job.
	env := slices.DeleteFunc(s.environ(), func(entry string) bool {
		return strings.HasPrefix(entry, settings.EnvSecretFile+"=")
	})
	env = append(env,
		settings.EnvRank+"="+strconv.Itoa(rank),
		settings.EnvSize+"="+strconv.Itoa(s.Ranks),
		settings.EnvRoot+"="+root,
		settings.EnvServed+"=1",
		settings.EnvSecret+"="+secret,
	)
	if s.Transport != "" {
		env = append(env, settings.EnvTransport+"="+s.Transport)
	}
	if s.FakeHosts > 0 {
		env = append(env, settings.EnvHost+"="+s.Host(rank))
	}
	return env
}
