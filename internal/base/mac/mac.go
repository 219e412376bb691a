// Package mac computes the HMAC-SHA-256 by which weft proves and derives secrets.
package mac

import (
	"crypto/hmac"
	"crypto/sha256"
)

// Sum returns the HMAC of the parts, end to end, under a secret of any length.
func Sum(secret []byte, parts ...[]byte) (sum [sha256.Size]byte) {
	// With GODEBUG=fips140=only, hmac.New panics on a key under 14 bytes. HMAC begins by
	// filling a block with the key and zeros, so doing that here changes no sum, and makes
	// no secret stronger.
	key := make([]byte, max(len(secret), sha256.BlockSize))
	copy(key, secret)
	h := hmac.New(sha256.New, key)
	for _, part := range parts {
		h.Write(part)
	}
	h.Sum(sum[:0])
	return sum
}
