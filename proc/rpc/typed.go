package rpc

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/value"
	"github.com/weft/weft/proc"
)

// SliceHandler returns the handler that [CallSlice] reaches. The element types must be free of pointers.
func SliceHandler[Request, Reply any](fn func(ctx context.Context, from int, request []Request) ([]Reply, error)) Handler {
	types := typesOf[Request, Reply]()
	return func(ctx context.Context, from int, request []byte) ([]byte, error) {
		request, err := types.open(FromContext(ctx), request)
		if err != nil {
			return nil, err
		}
		elements, err := sliceOf[Request](request)
		if err != nil {
			return nil, err
		}
		reply, err := fn(ctx, from, elements)
		return elem.AsBytes(reply), err
	}
}

// CallSlice is [Endpoint.Call] of a [SliceHandler]. If that has other element types, by the rules of
// [proc.Recv] for types other than bytes, it gives [proc.ErrType].
func CallSlice[Reply, Request any](ctx context.Context, e *Endpoint, rank int, method string, request []Request) ([]Reply, error) {
	reply, err := typesOf[Request, Reply]().call(ctx, e, rank, method, elem.AsBytes(request))
	if err != nil {
		return nil, err
	}
	elements, err := sliceOf[Reply](reply)
	if err != nil {
		return nil, e.wrap(rank, method, err)
	}
	return elements, nil
}

// ValueHandler returns the handler that [CallValue] reaches.
func ValueHandler[Request, Reply any](fn func(ctx context.Context, from int, request Request) (Reply, error)) Handler {
	return func(ctx context.Context, from int, encoded []byte) ([]byte, error) {
		encoded, err := valueTypes.open(FromContext(ctx), encoded)
		if err != nil {
			return nil, err
		}
		var request Request
		if err := value.Decode(encoded, &request); err != nil {
			return nil, err
		}
		reply, err := fn(ctx, from, request)
		if err != nil {
			return nil, err
		}
		return value.Encode(&reply)
	}
}

// CallValue is [Endpoint.Call] of a [ValueHandler]. Both values travel by the rules of
// [proc.SendValue], and their encoding costs far more than the call.
func CallValue[Reply, Request any](ctx context.Context, e *Endpoint, rank int, method string, request Request) (Reply, error) {
	var reply, zero Reply
	if e == nil {
		return zero, errNil
	}
	encoded, err := value.Encode(&request)
	if err != nil {
		return zero, e.wrap(rank, method, err)
	}
	if encoded, err = valueTypes.call(ctx, e, rank, method, encoded); err != nil {
		return zero, err
	}
	if err := value.Decode(encoded, &reply); err != nil {
		return zero, e.wrap(rank, method, err)
	}
	return reply, nil
}

// types are those of a method's request and reply. A typed request ends with both signatures,
// so a mismatch is found before the handler runs.
type types struct{ request, reply *elem.Type }

const signaturesBytes = 8

var valueTypes = types{value.Type, value.Type}

func typesOf[Request, Reply any]() types { return types{elem.Of[Request](), elem.Of[Reply]()} }

func (t types) signatures() uint64 {
	return uint64(t.request.Signature) | uint64(t.reply.Signature)<<32
}

// check rejects types that cannot travel. The endpoint is nil if a test calls a handler itself.
func (t types) check(e *Endpoint) error {
	for _, one := range [...]*elem.Type{t.request, t.reply} {
		err := one.Err
		if e != nil {
			err = e.inner().Comm().Endpoint().CheckType(one)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t types) call(ctx context.Context, e *Endpoint, rank int, method string, request []byte) ([]byte, error) {
	if e == nil {
		return nil, errNil
	}
	if err := t.check(e); err != nil {
		return nil, e.wrap(rank, method, err)
	}
	if len(request) > MaxBytes-signaturesBytes {
		return nil, e.wrap(rank, method, fmt.Errorf("%w: the request has %d bytes, and the limit is %d", proc.ErrCount, len(request), MaxBytes-signaturesBytes))
	}
	signed := pool.Get(len(request) + signaturesBytes)
	defer pool.Put(signed)
	binary.LittleEndian.PutUint64(signed.B[copy(signed.B, request):], t.signatures())
	return e.Call(ctx, rank, method, signed.B)
}

// open returns a request without its signatures.
func (t types) open(e *Endpoint, signed []byte) ([]byte, error) {
	if err := t.check(e); err != nil {
		return nil, err
	}
	end := len(signed) - signaturesBytes
	if end < 0 || binary.LittleEndian.Uint64(signed[end:]) != t.signatures() {
		return nil, fmt.Errorf("%w: the handler takes %s and returns %s, and the call has other types", proc.ErrType, t.request.Name, t.reply.Name)
	}
	return signed[:end:end], nil
}

// sliceOf views a body, which lies in an allocation of its own and so is aligned, as elements.
func sliceOf[T any](body []byte) ([]T, error) {
	t := elem.Of[T]()
	if t.Count(len(body))*t.Size != len(body) {
		return nil, fmt.Errorf("%w: %d bytes end inside an element of type %s", proc.ErrType, len(body), t.Name)
	}
	return elem.As[T](body), nil
}
