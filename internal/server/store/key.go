package store

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/syphon-cdc/syphon/internal/config"
)

const (
	shortestKey = 32
	longestKey  = 4096
	// sealFormat starts each encrypted value. A random salt follows, and then AES-256-GCM under
	// a key that HKDF derives from the two, so that no key is used often.
	sealFormat = 1
	saltSize   = 16
)

// Key encrypts what the database must not show.
type Key struct{ secret []byte }

// ReadKey reads a file of random text. White space around it does not count.
func ReadKey(path string) (*Key, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(io.LimitReader(f, longestKey+1))
	if err != nil {
		return nil, err
	}
	secret := bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	if len(secret) < shortestKey || len(text) > longestKey {
		return nil, config.Errorf(0, "the key file %s must hold %d to %d random characters, such as `openssl rand -base64 32` prints", path, shortestKey, longestKey)
	}
	return &Key{secret}, nil
}

// MakeKey writes a new key file, unless there is one. Nobody can read it half written.
func MakeKey(path string) error {
	draft := path + "." + rand.Text()
	f, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft) }()
	_, err = f.WriteString(rand.Text() + rand.Text() + "\n")
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Link(draft, path); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

func (k *Key) derive(salt []byte, purpose string) []byte {
	derived, _ := hkdf.Key(sha256.New, k.secret, salt, purpose, 32) // it fails only for a length that is too great
	return derived
}

// Fingerprint tells keys apart, and gives nothing of them away.
func (k *Key) Fingerprint() string { return hex.EncodeToString(k.derive(nil, "fingerprint")[:16]) }

func (k *Key) cipher(salt []byte) cipher.AEAD {
	// These fail only for a key or a block of the wrong size.
	block, _ := aes.NewCipher(k.derive(salt, "seal"))
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// Seal encrypts data for one place, such as a row, so that it cannot be moved to another.
func (k *Key) Seal(data []byte, place string) []byte {
	head := make([]byte, 1+saltSize)
	head[0] = sealFormat
	_, _ = rand.Read(head[1:]) // it never fails
	return append(head, k.cipher(head[1:]).Seal(nil, nil, data, []byte(place))...)
}

// Open undoes Seal.
func (k *Key) Open(sealed []byte, place string) ([]byte, error) {
	if len(sealed) > saltSize && sealed[0] == sealFormat {
		if data, err := k.cipher(sealed[1:1+saltSize]).Open(nil, nil, sealed[1+saltSize:], []byte(place)); err == nil {
			return data, nil
		}
	}
	return nil, fmt.Errorf("the stored %s cannot be decrypted, so it has been damaged or altered; restore the database from a backup", place)
}
