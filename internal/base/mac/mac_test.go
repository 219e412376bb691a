package mac

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"testing"
)

func TestSumIsTheStandardHMACForEveryLengthOfSecret(t *testing.T) {
	for length := range 2*sha256.BlockSize + 1 {
		secret := bytes.Repeat([]byte{'s'}, length)
		want := hmac.New(sha256.New, secret)
		want.Write([]byte("two parts"))
		if got := Sum(secret, []byte("two "), nil, []byte("parts")); !bytes.Equal(got[:], want.Sum(nil)) {
			t.Errorf("the sum differs for a secret of %d bytes", length)
		}
	}
}
