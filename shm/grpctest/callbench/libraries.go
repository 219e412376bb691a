package main

import (
	"context"
	"net"
	netrpc "net/rpc"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/rpc"
)

func connectWeft(ctx context.Context, _ *proc.Comm, p path) (echo, func(), error) {
	transport := "tcp"
	if p == local {
		transport = "shm"
	}
	job, err := proc.Init(ctx, proc.WithTransport(transport), proc.WithTLS(p == encrypted))
	if err != nil {
		return nil, nil, err
	}
	e, err := rpc.Open(ctx, job.World(), map[string]rpc.Handler{
		"echo": func(_ context.Context, _ int, request []byte) ([]byte, error) { return request, nil },
	})
	call := func(ctx context.Context, request []byte) ([]byte, error) { return e.Call(ctx, server, "echo", request) }
	return call, func() { job.Close(ctx) }, err
}

type netRPCService struct{}

func (netRPCService) Echo(request []byte, reply *[]byte) error {
	*reply = request
	return nil
}

func connectNetRPC(ctx context.Context, world *proc.Comm, p path) (echo, func(), error) {
	conn, l, err := connectSockets(ctx, world, p)
	if err != nil {
		return nil, nil, err
	}
	if world.Rank() == server {
		s := netrpc.NewServer()
		err := s.RegisterName("Bench", netRPCService{})
		go func() {
			if conn, err := l.Accept(); err == nil {
				s.ServeConn(conn)
			}
		}()
		return nil, func() { l.Close() }, err
	}
	c := netrpc.NewClient(conn)
	call := func(_ context.Context, request []byte) (reply []byte, err error) {
		err = c.Call("Bench.Echo", request, &reply)
		return reply, err
	}
	return call, func() { c.Close() }, nil
}

// grpcService is what protoc would write for a method that takes and returns bytes.
var grpcService = grpc.ServiceDesc{ServiceName: "Bench", Methods: []grpc.MethodDesc{{
	MethodName: "Echo",
	Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		request := new(wrapperspb.BytesValue)
		return request, decode(request)
	},
}}}

func connectGRPC(ctx context.Context, world *proc.Comm, p path) (echo, func(), error) {
	conn, l, err := connectSockets(ctx, world, p)
	if err != nil {
		return nil, nil, err
	}
	if world.Rank() == server {
		s := grpc.NewServer()
		s.RegisterService(&grpcService, nil)
		go s.Serve(l) //nolint:errcheck // the client's calls show a failure
		return nil, s.Stop, nil
	}
	c, err := grpc.NewClient("passthrough:///bench", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return conn, nil }))
	call := func(ctx context.Context, request []byte) ([]byte, error) {
		var reply wrapperspb.BytesValue
		err := c.Invoke(ctx, "/Bench/Echo", wrapperspb.Bytes(request), &reply)
		return reply.GetValue(), err
	}
	return call, func() { c.Close() }, err
}
