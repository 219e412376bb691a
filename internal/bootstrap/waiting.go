package bootstrap

import (
	"sync"
	"time"
)

// FirstWarning is how long a rank that is joining waits before it says what for.
const FirstWarning = 5 * time.Second

// WhileWaiting calls warn when first has passed, and again each time that the wait has doubled.
// Once stop has returned there is no further call. Stop may be called more than once.
func WhileWaiting(first time.Duration, warn func(waited time.Duration)) (stop func()) {
	stopped := make(chan struct{})
	var warning sync.WaitGroup
	warning.Go(func() {
		for waited, pause := time.Duration(0), first; ; pause = waited {
			select {
			case <-stopped:
				return
			case <-time.After(pause):
				waited += pause
				warn(waited)
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		warning.Wait()
	})
}
