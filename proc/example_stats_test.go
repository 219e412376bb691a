package proc_test

import (
	"context"
	"expvar"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/weft/weft/proc"
)

// writeMetrics writes a rank's counters in Prometheus's text format.
func writeMetrics(w io.Writer, s proc.Stats) {
	fmt.Fprintf(w, "# TYPE weft_waited_seconds_total counter\nweft_waited_seconds_total %g\n", s.Waited.Seconds())
	byPeer := func(name, kind string, value func(proc.PeerStats) int64) {
		fmt.Fprintf(w, "# TYPE %s %s\n", name, kind)
		for _, p := range s.Peers {
			fmt.Fprintf(w, "%s{peer=\"%d\"} %d\n", name, p.Rank, value(p))
		}
	}
	byPeer("weft_sent_bytes_total", "counter", func(p proc.PeerStats) int64 { return p.BytesSent })
	byPeer("weft_backlog_messages", "gauge", func(p proc.PeerStats) int64 { return int64(p.Backlog) })
	byPeer("weft_credit_bytes", "gauge", func(p proc.PeerStats) int64 { return int64(p.Credit) })
	byPeer("weft_reconnections_total", "counter", func(p proc.PeerStats) int64 { return int64(p.Reconnections) })
	byPeer("weft_last_heard_timestamp_seconds", "gauge", func(p proc.PeerStats) int64 { return max(p.LastHeard.Unix(), 0) })
}

// A rank serves its counters to expvar and to Prometheus, and its part of a hang report to people.
func ExampleJob_Stats() {
	proc.Main(func(_ context.Context, world *proc.Comm) error {
		job, pages := world.Job(), http.NewServeMux()
		expvar.Publish("weft", expvar.Func(func() any { return job.Stats() }))
		pages.Handle("/debug/vars", expvar.Handler())
		pages.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) { writeMetrics(w, job.Stats()) })
		pages.HandleFunc("/debug/weft", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, job.Report()) })
		return http.ListenAndServe(os.Getenv("METRICS_ADDRESS"), pages)
	})
}
