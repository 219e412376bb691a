// Package fips knows what Go's FIPS 140-only mode asks of a secret.
package fips

import (
	"crypto/fips140"
	"fmt"
)

// minKeyBytes is the shortest key that crypto/hmac takes in that mode. It panics at a shorter one.
const minKeyBytes = 14

// CheckKey returns an error, which calls the key by the given name, if the mode forbids it.
func CheckKey(name string, key []byte) error {
	if len(key) < minKeyBytes && fips140.Enforced() {
		return fmt.Errorf("%s has %d bytes, and GODEBUG=fips140=only requires %d", name, len(key), minKeyBytes)
	}
	return nil
}
