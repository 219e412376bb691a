//go:build !windows

package cpu

import (
	"os"
	"sync"
	"time"

	"github.com/weft/weft/internal/base/clock"
)

// syscallTime is the most that a Yield takes if no other thread runs. Sandboxes and
// emulators make it many times longer than usual.
var syscallTime = sync.OnceValue(func() time.Duration {
	least := time.Second
	for range 8 {
		before := clock.Now()
		os.Getppid()
		least = min(least, clock.Now().Sub(before))
	}
	return 3 * least
})
