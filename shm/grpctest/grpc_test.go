package grpctest

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	pb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/weft/weft/shm"
)

func TestCallsAndStreamsWork(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	path := filepath.Join(t.TempDir(), "api")
	listener, err := shm.Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	server, state := grpc.NewServer(), health.NewServer()
	pb.RegisterHealthServer(server, state)
	served := make(chan error)
	go func() { served <- server.Serve(listener) }()
	defer func() {
		server.Stop()
		if <-served != nil {
			t.Error("the server failed before it was stopped")
		}
	}()

	conn, err := grpc.NewClient("passthrough:///"+path,
		grpc.WithContextDialer(shm.Dial), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	client := pb.NewHealthClient(conn)

	request := &pb.HealthCheckRequest{Service: strings.Repeat("longer than a ring ", 50_000)}
	updates, err := client.Watch(ctx, request)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := updates.Recv(); err != nil {
		t.Fatal(err)
	}
	for round := range 20 {
		want := []pb.HealthCheckResponse_ServingStatus{pb.HealthCheckResponse_SERVING, pb.HealthCheckResponse_NOT_SERVING}[round%2]
		state.SetServingStatus(request.Service, want)
		if got, err := updates.Recv(); got.GetStatus() != want {
			t.Fatalf("the stream brings %v and %v, not %v", got, err, want)
		}
		if got, err := client.Check(ctx, request); got.GetStatus() != want {
			t.Fatalf("a call returns %v and %v, not %v", got, err, want)
		}
	}
}
