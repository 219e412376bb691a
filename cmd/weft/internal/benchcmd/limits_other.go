//go:build !linux

package benchcmd

import (
	"context"
	"time"
)

// measureHandOffs gives no figures where it cannot keep two threads on different
// processors, since they would show the scheduler and not the hardware.
func measureHandOffs(context.Context, time.Duration) ([]limit, error) { return nil, nil }
