package config

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"
	"software.sslmate.com/src/go-pkcs12"
)

// TrustStore is a file of the certificates to trust, as PEM, PKCS#12 or JKS.
type TrustStore struct {
	Path     string `key:"path"`
	Password Secret `key:"password"`
}

// KeyStore is a file with one private key and its certificates, in the same formats.
type KeyStore struct {
	Path     string `key:"path"`
	Password Secret `key:"password"`
	// KeyPassword is for a JKS store whose key has another password than the store.
	KeyPassword Secret `key:"key_password"`
}

// storeKeys are the keys under tls that a store's passwords have.
var storeKeys = [...]string{"trust_store.password", "key_store.password", "key_store.key_password"}

func (t *TLS) finishStores(side string, in scope, lines map[string]int) (err error) {
	key := side + ".tls."
	switch {
	case t.TrustStore != (TrustStore{}) && t.TrustStore.Path == "":
		return Errorf(lines[key+"trust_store"], "%strust_store has no path; add one", key)
	case t.KeyStore != (KeyStore{}) && t.KeyStore.Path == "":
		return Errorf(lines[key+"key_store"], "%skey_store has no path; add one", key)
	case t.TrustStore.Path != "" && t.CA != "":
		return Errorf(lines[key+"trust_store"], "%strust_store is in place of ca; remove one of them", key)
	case t.KeyStore.Path != "" && t.Cert+t.Key != "":
		return Errorf(lines[key+"key_store"], "%skey_store is in place of cert and key; remove it, or them", key)
	case IsInline(t.TrustStore.Path) || IsInline(t.KeyStore.Path):
		return Errorf(lines[side+".tls"], "%s.tls: a store's path names a file; give PEM text under ca, cert and key", side)
	}
	t.TrustStore.Path, t.KeyStore.Path = in.absolute(t.TrustStore.Path), in.absolute(t.KeyStore.Path)
	for i, password := range []*Secret{&t.TrustStore.Password, &t.KeyStore.Password, &t.KeyStore.KeyPassword} {
		if *password, err = in.password(*password); err != nil {
			return keyError(key+storeKeys[i], lines, err)
		}
	}
	return nil
}

// storeFormat is told from a file's content. Names and declared types mislead, since keytool
// has written PKCS#12 into files called .jks since Java 9.
type storeFormat uint8

const (
	formatPEM storeFormat = iota
	formatPKCS12
	formatJKS
)

func readStore(path string) ([]byte, storeFormat, error) {
	const sequenceTag = 0x30
	data, err := readLimited(path)
	switch {
	case err != nil:
		return nil, 0, err
	case bytes.HasPrefix(data, []byte{0xfe, 0xed, 0xfe, 0xed}):
		return data, formatJKS, nil
	case bytes.HasPrefix(data, []byte{0xce, 0xce, 0xce, 0xce}):
		return nil, 0, errors.New("it is a JCEKS store; convert it with `keytool -importkeystore -deststoretype PKCS12`")
	case IsPEM(string(withoutMarks(data))):
		return withoutMarks(data), formatPEM, nil
	case len(data) > 0 && data[0] == sequenceTag:
		return data, formatPKCS12, nil
	}
	return nil, 0, errors.New("it is not a PEM, PKCS#12 or JKS file; check the path")
}

// PEM returns the certificates that the store trusts.
func (s TrustStore) PEM() (string, error) {
	data, format, err := readStore(s.Path)
	var certificates [][]byte
	switch {
	case err != nil:
	case format == formatJKS:
		certificates, err = trustedByJKS(data, s.Password)
	case format == formatPKCS12:
		certificates, err = trustedByPKCS12(data, s.Password)
	}
	text := pemBlocks(string(data), "CERTIFICATE")
	if format != formatPEM {
		text = ""
		for _, der := range certificates {
			text += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
		}
	}
	if err == nil && text == "" {
		err = errors.New("it holds no certificate; add the issuer's with `keytool -importcert`")
	}
	if err != nil {
		return "", fmt.Errorf("read the trust store %s: %w", s.Path, err)
	}
	return text, nil
}

var errStorePassword = errors.New("the password is wrong, or the file is damaged; check the password beside its path")

func trustedByPKCS12(data []byte, password Secret) ([][]byte, error) {
	certificates, err := pkcs12.DecodeTrustStore(data, password.Reveal())
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return nil, errStorePassword
	}
	if err != nil {
		// One file may serve as both stores.
		_, first, rest, chainErr := pkcs12.DecodeChain(data, password.Reveal())
		if chainErr != nil {
			return nil, fmt.Errorf("%w; make it with `keytool -importcert`, or give its certificates as PEM, which `openssl pkcs12 -nokeys -in FILE` prints", err)
		}
		certificates = append(rest, first)
	}
	return rawCertificates(certificates), nil
}

func rawCertificates(certificates []*x509.Certificate) [][]byte {
	raw := make([][]byte, len(certificates))
	for i, c := range certificates {
		raw[i] = c.Raw
	}
	return raw
}

// jksPassword gives a byte for each character, which the library widens to Java's two.
func jksPassword(password Secret) ([]byte, error) {
	narrow, err := charmap.ISO8859_1.NewEncoder().Bytes([]byte(password.Reveal()))
	if err != nil {
		return nil, errors.New("the password of a JKS store can have only Latin-1 characters here; change it with keytool")
	}
	return narrow, nil
}

func openJKS(data []byte, password Secret) (keystore.KeyStore, error) {
	store := keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())
	narrow, err := jksPassword(password)
	if err == nil && store.Load(bytes.NewReader(data), narrow) != nil {
		err = errStorePassword
	}
	return store, err
}

// trustedByJKS counts a key's own certificate too, as Java does.
func trustedByJKS(data []byte, password Secret) (certificates [][]byte, err error) {
	store, err := openJKS(data, password)
	if err != nil {
		return nil, err
	}
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			certificates = append(certificates, entry.Certificate.Content)
		} else if chain, err := store.GetPrivateKeyEntryCertificateChain(alias); err == nil && len(chain) > 0 {
			certificates = append(certificates, chain[0].Content)
		}
	}
	return certificates, nil
}

func (s KeyStore) load() (tls.Certificate, error) {
	data, format, err := readStore(s.Path)
	var pair tls.Certificate
	switch {
	case err != nil:
	case format == formatJKS:
		pair, err = s.pairInJKS(data)
	case format == formatPKCS12:
		pair, err = s.pairInPKCS12(data)
	default:
		if pair, err = tls.X509KeyPair(data, data); err != nil {
			err = fmt.Errorf("%w; a PEM store has the certificate and its key, with no passphrase", err)
		}
	}
	if err != nil {
		return pair, fmt.Errorf("read the key store %s: %w", s.Path, err)
	}
	return pair, nil
}

const oneKeyAdvice = "it must hold exactly one private key, which `keytool -importkeystore -srcalias NAME` copies to a store of its own"

func (s KeyStore) pairInPKCS12(data []byte) (tls.Certificate, error) {
	key, first, rest, err := pkcs12.DecodeChain(data, s.Password.Reveal())
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return tls.Certificate{}, errStorePassword
	}
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%w; %s", err, oneKeyAdvice)
	}
	return pairOf(key, append([]*x509.Certificate{first}, rest...))
}

func (s KeyStore) pairInJKS(data []byte) (tls.Certificate, error) {
	store, err := openJKS(data, s.Password)
	if err != nil {
		return tls.Certificate{}, err
	}
	aliases := slices.DeleteFunc(store.Aliases(), func(alias string) bool { return !store.IsPrivateKeyEntry(alias) })
	if len(aliases) != 1 {
		return tls.Certificate{}, fmt.Errorf("it has %d private keys; %s", len(aliases), oneKeyAdvice)
	}
	password, err := jksPassword(cmp.Or(s.KeyPassword, s.Password))
	if err != nil {
		return tls.Certificate{}, err
	}
	entry, err := store.GetPrivateKeyEntry(aliases[0], password)
	if err != nil {
		return tls.Certificate{}, errors.New("its key has another password; set key_store.key_password")
	}
	key, err := x509.ParsePKCS8PrivateKey(entry.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	chain := make([]*x509.Certificate, len(entry.CertificateChain))
	for i, c := range entry.CertificateChain {
		if chain[i], err = x509.ParseCertificate(c.Content); err != nil {
			return tls.Certificate{}, err
		}
	}
	return pairOf(key, chain)
}

// pairOf finds the key's certificate and its issuers among others, which may be in any order.
func pairOf(key crypto.PrivateKey, certificates []*x509.Certificate) (tls.Certificate, error) {
	pair := tls.Certificate{PrivateKey: key}
	next := func(c *x509.Certificate) bool {
		signer, signs := key.(crypto.Signer)
		public, compares := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return signs && compares && public.Equal(signer.Public())
	}
	for i := slices.IndexFunc(certificates, next); i >= 0; i = slices.IndexFunc(certificates, next) {
		last := certificates[i]
		pair.Certificate, certificates = append(pair.Certificate, last.Raw), slices.Delete(certificates, i, i+1)
		next = func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, last.RawIssuer) }
	}
	if pair.Certificate == nil {
		return pair, errors.New("it has no certificate for its private key; import that")
	}
	return pair, nil
}
