package proc_test

import (
	"bytes"
	"strings"
	"sync"
	"testing"

	"github.com/weft/weft/internal/bootstrap"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

func TestMessagesOfEverySizeCrossTLS(t *testing.T) {
	testjob.Config{Path: testjob.TCP}.Run(t, 3, func(r *testjob.Rank) {
		next, previous := (r.ID+1)%r.Size, (r.ID+r.Size-1)%r.Size
		for _, n := range []int{0, 1, 5000, 70_000, 3 << 20} {
			got := make([]byte, n)
			_, err := proc.Sendrecv(r.Ctx, r.World, next, 0, bytes.Repeat([]byte{byte(r.ID + 1)}, n), previous, 0, got)
			r.Must(err)
			if !bytes.Equal(got, bytes.Repeat([]byte{byte(previous + 1)}, n)) {
				r.Fatalf("a message of %d bytes arrived changed", n)
			}
		}
	}, proc.WithTLS(true))
}

func TestRanksThatDisagreeAboutTLSAllFailToJoin(t *testing.T) {
	server, err := bootstrap.Serve(bootstrap.ServerConfig{Size: 2, Secret: []byte("secret")})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	env := map[string]string{settings.EnvRoot: server.Addr(), settings.EnvServed: "1", settings.EnvSize: "2", settings.EnvSecret: "secret"}
	var ranks sync.WaitGroup
	for rank := range 2 {
		ranks.Go(func() {
			_, err := proc.Init(t.Context(), proc.WithRank(rank), proc.WithTLS(rank == 1),
				proc.WithEnv(func(name string) (string, bool) { return env[name], env[name] != "" }))
			if err == nil || !strings.Contains(err.Error(), "WEFT_TLS differs") {
				t.Errorf("rank %d: got %v", rank, err)
			}
		})
	}
	ranks.Wait()
}
