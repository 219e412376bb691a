// Package grpctest runs gRPC over shared memory. It is a module of its own, so that
// weft's users do not come to depend on gRPC.
package grpctest
