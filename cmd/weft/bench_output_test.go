package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestBenchWritesJSONAndPlotsBesideItsOutput(t *testing.T) {
	folder := t.TempDir()
	file, plots := filepath.Join(folder, "results.json"), filepath.Join(folder, "plots")
	status, stdout, stderr := runWeft(t, "bench", "latency", "startup", "--sizes", "0,8,64", "--transport", "shm", "--time", "1ms",
		"--format", "json", "--json", file, "--plot", plots)
	// Standard error is no terminal, so it gets no progress.
	if status != 0 || stderr != "" {
		t.Fatalf("status %d, stderr %q", status, stderr)
	}
	if saved, err := os.ReadFile(file); err != nil || string(saved) != stdout {
		t.Errorf("the file holds %q (%v), and the output is %q", saved, err, stdout)
	}
	var r struct {
		Weft    string
		Machine struct{ Processors int }
		Limits  []struct{}
		Rows    []struct {
			Benchmark, Unit string
			Ranks           int
			Weft            struct{ Median float64 }
		}
	}
	if err := json.Unmarshal([]byte(stdout), &r); err != nil {
		t.Fatal(err)
	}
	if r.Machine.Processors < 1 || !strings.Contains(r.Weft, runtime.Version()) || len(r.Limits) == 0 || len(r.Rows) != 4 {
		t.Fatalf("got %+v", r)
	}
	if start := r.Rows[3]; start.Benchmark != "startup" || start.Ranks != 4 || start.Unit != "ms" || start.Weft.Median <= 0 {
		t.Errorf("got the row %+v", start)
	}
	pictures, err := os.ReadDir(plots)
	if err != nil || len(pictures) != 1 || pictures[0].Name() != "latency-shm.svg" {
		t.Errorf("got the plots %v and the error %v", pictures, err)
	}
}

func TestBenchTriesItsFilesBeforeMeasuring(t *testing.T) {
	status, stdout, stderr := runWeft(t, "bench", "--json", filepath.Join(t.TempDir(), "absent", "results.json"))
	if status != 1 || stdout != "" || !strings.Contains(stderr, "--json") {
		t.Errorf("status %d, stdout %q, stderr %q", status, stdout, stderr)
	}
}
