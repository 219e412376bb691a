package settings

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/weft/weft/internal/base/fips"
	"github.com/weft/weft/internal/bootstrap/network"
)

const (
	defaultJoinTimeout = 5 * time.Minute
	defaultPeerTimeout = 30 * time.Second

	minBlockBytes      = 1 << 10
	maxBlocks          = 1 << 14
	maxAllBlocksBytes  = 1 << 30
	maxSecretFileBytes = 64 << 10
)

// Resolve checks what was given and fills in the rest. Its error names every
// bad setting.
func (g *Given) Resolve() (*Settings, error) {
	r := &resolver{Given: g}
	s := &Settings{
		Transport:   r.choice(EnvTransport, Auto, Shm, TCP),
		Spin:        r.choice(EnvSpin, Auto, Never, Always),
		Host:        r.text(EnvHost),
		ShmDir:      r.text(EnvShmDir),
		Check:       r.flag(EnvCheck),
		JoinTimeout: r.duration(EnvJoinTimeout, defaultJoinTimeout, time.Nanosecond),
		PeerTimeout: r.duration(EnvPeerTimeout, defaultPeerTimeout, MinPeerTimeout),
		Logger:      r.logger(),
		Detour:      g.Detour,
		Generation:  g.Generation,
		Limits:      g.Limits,
	}
	var err error
	if s.Network, err = network.FromEnv(r.lookup); err != nil {
		r.errs = append(r.errs, err)
	}
	if !r.placeIsTaken() { // or else its record would replace that of rank 0
		s.Profile = r.text(EnvProfile)
	}
	r.identity(s)
	r.limits(s)
	if s.PMI == nil || s.PMI.Address == "" { // or else the launcher has yet to say
		s.Logger = s.Logger.With("rank", s.Rank)
	}
	return s, errors.Join(r.errs...)
}

type resolver struct {
	*Given
	errs []error
}

func (r *resolver) reject(format string, args ...any) {
	r.errs = append(r.errs, fmt.Errorf(format, args...))
}

// raw returns a variable as it was given. An empty one counts as not set.
func (r *resolver) raw(name string) string {
	value, ok := r.Vars[name]
	if !ok && r.Env != nil {
		value, _ = r.Env(name)
	}
	return value
}

func (r *resolver) lookup(name string) (string, bool) { return r.raw(name), true }

func (r *resolver) text(name string) string { return strings.TrimSpace(r.raw(name)) }

// choice returns one of the choices, the first by default.
func (r *resolver) choice(name string, choices ...string) string {
	value := cmp.Or(r.text(name), choices[0])
	for _, choice := range choices {
		if strings.EqualFold(value, choice) {
			return choice
		}
	}
	r.reject("%s is %q, and must be one of %s", name, value, strings.Join(choices, ", "))
	return choices[0]
}

func (r *resolver) flag(name string) bool {
	on, err := network.ParseSwitch(name, r.text(name))
	if err != nil {
		r.errs = append(r.errs, err)
	}
	return on
}

func (r *resolver) number(name string, low, high int) int {
	n, err := strconv.Atoi(r.text(name))
	if err != nil || n < low || n > high {
		r.reject("%s is %q, and must be a whole number from %d to %d", name, r.text(name), low, high)
		return high
	}
	return n
}

// duration returns a time-out, where zero means for ever.
func (r *resolver) duration(name string, fallback, least time.Duration) time.Duration {
	value := r.text(name)
	if value == "" {
		return fallback
	}
	d, err := time.ParseDuration(value)
	if err != nil || d < 0 {
		r.reject("%s is %q, and must be a duration with a unit, such as 30s, or 0 for no limit", name, value)
	} else if d != 0 && d < least {
		r.reject("%s is %q, and must be at least %v", name, value, least)
	}
	return d
}

func (r *resolver) logger() *slog.Logger {
	var level slog.Level
	if value := cmp.Or(r.text(EnvLog), "warn"); level.UnmarshalText([]byte(value)) != nil {
		r.reject("%s is %q, and must be one of debug, info, warn, error", EnvLog, value)
	}
	if r.Logger != nil {
		return r.Logger
	}
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})).With("lib", "weft")
}

func (r *resolver) limits(s *Settings) {
	if s.Blocks == ByJobSize {
		s.Blocks = min(max(8*s.Size, 16), 128)
	}
	// Whichever of the two sizes was left alone gives way to the other.
	switch defaults := Defaults(nil); {
	case s.EagerBytes == defaults.EagerBytes:
		s.EagerBytes = min(s.EagerBytes, max(s.BlockBytes/4, 0))
	case s.BlockBytes == defaults.BlockBytes:
		s.EagerBytes = min(s.EagerBytes, defaults.EagerBytes)
	}
	switch {
	case s.Blocks < 1 || s.Blocks > maxBlocks:
		r.reject("WithReceiveBlocks: the count is %d, and must be from 1 to %d", s.Blocks, maxBlocks)
	case s.BlockBytes < minBlockBytes || s.BlockBytes > maxAllBlocksBytes/s.Blocks:
		r.reject("WithReceiveBlocks: the size is %d bytes, and must be at least %d, with at most %d in all", s.BlockBytes, minBlockBytes, maxAllBlocksBytes)
	case s.EagerBytes < 0 || s.EagerBytes > s.BlockBytes/4:
		r.reject("WithEagerLimit: the limit is %d bytes, and must be from 0 to a quarter of a receive block (%d; see WithReceiveBlocks)", s.EagerBytes, s.BlockBytes/4)
	}
}

// secret returns the job's secret, less the line ending or byte-order mark that
// an editor or a shell may have added.
func (r *resolver) secret() []byte {
	secret, path := []byte(r.raw(EnvSecret)), r.text(EnvSecretFile)
	_, secretByOption := r.Vars[EnvSecret]
	_, fileByOption := r.Vars[EnvSecretFile]
	if path != "" && (len(secret) == 0 || fileByOption && !secretByOption) {
		var err error
		if secret, err = readSecret(path); err != nil {
			r.reject("%s: %w", EnvSecretFile, err)
			return nil
		}
	}
	secret = bytes.TrimSpace(bytes.TrimPrefix(secret, []byte("\ufeff")))
	if len(secret) == 0 && path != "" {
		r.reject("%s: %s is empty", EnvSecretFile, path)
	} else if len(secret) == 0 {
		r.reject("%s is not set; give every rank the same random text, there or in %s", EnvSecret, EnvSecretFile)
	} else if err := fips.CheckKey(EnvSecret, secret); err != nil {
		r.reject("%w", err)
	}
	return secret
}

func readSecret(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	secret, err := io.ReadAll(io.LimitReader(f, maxSecretFileBytes+1))
	if len(secret) > maxSecretFileBytes {
		return nil, fmt.Errorf("%s is longer than %d bytes", path, maxSecretFileBytes)
	}
	return secret, err
}
