//go:build unix

package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testservice"
)

func TestMain(m *testing.M) {
	if testservice.IsRank() {
		main()
		return
	}
	m.Run()
}

// A cluster is the example's processes, and what a load balancer knows of them.
type cluster struct {
	*testing.T
	service *testservice.Service
	ranks   [5]*testservice.Process
	urls    [5]atomic.Pointer[string] // nil for one that is out of service
	acked   atomic.Int64
}

func request(method, url, body string) (status int, reply string) {
	r, _ := http.NewRequest(method, url, strings.NewReader(body))
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

func (c *cluster) until(what string, holds func() bool) {
	c.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatal("waited a minute for", what)
		}
	}
}

// start starts ranks, and puts them in service once the job has the size.
func (c *cluster) start(size int, ranks ...int) {
	c.Helper()
	for _, rank := range ranks {
		c.ranks[rank] = c.service.Start(rank, "WEFT_HOST=host"+strconv.Itoa(rank/2))
	}
	for _, rank := range ranks {
		url := "http://" + c.ranks[rank].Await(`listening at (\S+)`)[1] + "/"
		c.until(fmt.Sprint("rank ", rank, " to join"), func() bool {
			_, reply := request("GET", url, "")
			return reply == fmt.Sprintln(size, "ranks")
		})
		c.urls[rank].Store(&url)
	}
	enough := c.acked.Load() + 40
	c.until("writes", func() bool { return c.acked.Load() >= enough })
}

// anyURL returns that of a rank which is in service, or nothing.
func (c *cluster) anyURL() string {
	for _, rank := range rand.Perm(len(c.urls)) {
		if url := c.urls[rank].Load(); url != nil {
			return *url
		}
	}
	time.Sleep(time.Millisecond)
	return ""
}

// load writes new keys, and returns those that were acknowledged. Each must then show at any rank.
func (c *cluster) load(ctx context.Context, client int) (acked []string) {
	for i := 0; ctx.Err() == nil; i++ {
		key := fmt.Sprint(client, "/", i)
		if status, _ := request("PUT", c.anyURL()+key, "value of "+key); status != http.StatusNoContent {
			continue
		}
		acked = append(acked, key)
		c.acked.Add(1)
		earlier := acked[rand.N(len(acked))]
		if status, value := request("GET", c.anyURL()+earlier, ""); status != 0 && value != "value of "+earlier {
			c.Errorf("%s gave %d and %q", earlier, status, value)
		}
	}
	return acked
}

func TestNoAcknowledgedWriteIsLostToGrowthARollingRestartOrAKill(t *testing.T) {
	c := &cluster{T: t, service: testservice.New(t, []string{"WEFT_SIZE=3", "WEFT_MIN_SIZE=3", "WEFT_MAX_SIZE=5"}, "-host", "127.0.0.1", "-port", "0")}
	ctx, stop := context.WithCancel(t.Context())
	acked := make([][]string, 8)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for client := range acked {
		clients.Go(func() { acked[client] = c.load(ctx, client) })
	}

	c.start(3, 0, 1, 2)
	c.start(5, 3, 4)
	for rank := 4; rank >= 0; rank-- {
		c.urls[rank].Store(nil)
		if err := c.ranks[rank].Signal(syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		c.ranks[rank].Ends(0)
		c.start(5, rank)
	}
	for _, rank := range []int{0, 3} {
		c.urls[rank].Store(nil)
		c.ranks[rank].Kill()
		c.start(5, rank)
	}
	stop()
	clients.Wait()

	for _, keys := range acked {
		for _, key := range keys {
			if status, value := request("GET", c.anyURL()+key, ""); value != "value of "+key {
				t.Fatalf("%s gave %d and %q", key, status, value)
			}
		}
	}
	if status, _ := request("GET", c.anyURL()+"absent", ""); status != http.StatusNotFound {
		t.Errorf("a key that was never written gave %d", status)
	}
	t.Log(c.acked.Load(), "writes were acknowledged")
}
