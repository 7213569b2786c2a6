// Package clock waits in a way that a context can end.
package clock

import (
	"context"
	"time"
)

// Sleep waits for so long, or returns the cause of ctx's end.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
