package broker

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Fingerprint is the SHA-256 of a public key, as a certificate has it. The zero value matches none.
type Fingerprint [sha256.Size]byte

// ParseFingerprint takes either case, with or without "sha256:" and colons.
func ParseFingerprint(text string) (Fingerprint, error) {
	digits := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "sha256:")
	sum, err := hex.DecodeString(strings.ReplaceAll(digits, ":", ""))
	if err != nil || len(sum) != sha256.Size {
		return Fingerprint{}, errors.New("a fingerprint is sha256: and 64 hexadecimal digits")
	}
	return Fingerprint(sum), nil
}

func (f Fingerprint) String() string { return "sha256:" + hex.EncodeToString(f[:]) }

func fingerprintOf(key ed25519.PublicKey) Fingerprint {
	info, _ := x509.MarshalPKIXPublicKey(key) // it fails only for another type
	return sha256.Sum256(info)
}

// peerOf is for a handshake in which a certificate is required.
func peerOf(state tls.ConnectionState) Fingerprint {
	return sha256.Sum256(state.PeerCertificates[0].RawSubjectPublicKeyInfo)
}

// Identity is a host's key. Its certificate only carries the key: no name or date in it counts.
type Identity struct {
	key         ed25519.PrivateKey
	certificate tls.Certificate
}

// NewKey returns a private key as PEM, for ParseIdentity.
func NewKey() []byte {
	// Neither can fail for this type of key.
	_, key, _ := ed25519.GenerateKey(nil)
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}

// ParseIdentity reads what NewKey wrote.
func ParseIdentity(text []byte) (*Identity, error) {
	var key ed25519.PrivateKey
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // nil if it fails
		key, _ = parsed.(ed25519.PrivateKey)
	}
	if key == nil {
		return nil, errors.New("it is not an Ed25519 private key in PEM")
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "syphon"}, NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return &Identity{key, tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}}, nil
}

// Fingerprint is what others know this identity by.
func (i *Identity) Fingerprint() Fingerprint { return fingerprintOf(publicOf(i.key)) }

func publicOf(key ed25519.PrivateKey) ed25519.PublicKey { return key.Public().(ed25519.PublicKey) }

func keyFile(stateDir string) string { return filepath.Join(stateDir, "broker", "identity.key") }

// LoadIdentity makes this host's identity if stateDir has none. It never replaces one.
func LoadIdentity(stateDir string) (*Identity, error) {
	path := keyFile(stateDir)
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		// Of two processes that start together, the second finds the first one's key.
		if err = publish(path, NewKey(), os.Link); err == nil || errors.Is(err, os.ErrExist) {
			text, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("this host's identity: %w; run as the user who owns that folder, or give another --state", err)
	}
	identity, err := ParseIdentity(text)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w; restore it, or remove it to get a new identity, which must be trusted anew", path, err)
	}
	return identity, nil
}

// publish writes a private file that nobody can read half written. place links or renames it.
func publish(path string, data []byte, place func(from, to string) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), "draft")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return place(f.Name(), path)
}
