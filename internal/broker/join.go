package broker

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base32"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// A join code is a secret and the server's fingerprint. It is the seed of a key, with which
// the broker signs its application, and the server stores only a hash of the public half. So
// the code never crosses the network, and each side proves itself whatever carries the call.
const (
	codePrefix = "syphon_join_"
	codeSecret = 18

	// JoinPath is the server's route for applications.
	JoinPath = "/api/v1/brokers/join"
)

var codeEncoding = base32.StdEncoding.WithPadding(base32.NoPadding)

type code []byte

func parseCode(text string) (code, error) {
	// A code that was copied from a narrow window may have been broken across lines.
	rest, prefixed := strings.CutPrefix(strings.ToUpper(strings.Join(strings.Fields(strings.TrimPrefix(text, "\ufeff")), "")), strings.ToUpper(codePrefix))
	data, err := codeEncoding.DecodeString(rest)
	if !prefixed || err != nil || len(data) != codeSecret+sha256.Size {
		return nil, errors.New("that is not a whole join code, which starts with " + codePrefix + "; copy it again, or have an admin make one on the Brokers page")
	}
	return data, nil
}

func (c code) server() Fingerprint { return Fingerprint(c[codeSecret:]) }

func (c code) key() ed25519.PrivateKey {
	seed := sha256.Sum256(c)
	return ed25519.NewKeyFromSeed(seed[:])
}

// NewCode returns a code for joining the server that has this identity, and the ticket that an
// application made with it will show.
func (i *Identity) NewCode() (text, ticket string) {
	c, server := make(code, codeSecret), i.Fingerprint()
	_, _ = rand.Read(c) // it never fails
	c = append(c, server[:]...)
	return codePrefix + codeEncoding.EncodeToString(c), hex.EncodeToString(publicOf(c.key()))
}

// Application asks to join. Keys and signatures are Ed25519, in hexadecimal. Every field is
// optional, so that whatever lacks a valid code gets the same refusal.
type Application struct {
	_               struct{} `additionalProperties:"true"`
	Address         string   `json:"address,omitempty" doc:"Where the broker can be reached, as HOST:PORT."`
	Key             string   `json:"key,omitempty" doc:"The broker's public key."`
	Signature       string   `json:"signature,omitempty"`
	Ticket          string   `json:"ticket,omitempty" doc:"The public key that the join code gives."`
	TicketSignature string   `json:"ticket_signature,omitempty"`
}

// Admission is the server's answer.
type Admission struct {
	Approved  bool   `json:"approved" doc:"The broker had joined before, and keeps its approval."`
	Address   string `json:"address" doc:"Where the server will call it."`
	Key       string `json:"key" doc:"The server's public key."`
	Signature string `json:"signature"`
}

func (a *Application) signed() []byte {
	return fmt.Appendf(nil, "syphon application 1 %q %q %q", a.Address, a.Key, a.Ticket)
}

func (a *Admission) signed(to *Application) []byte {
	return fmt.Appendf(to.signed(), " admitted %t %q", a.Approved, a.Address)
}

func sign(key ed25519.PrivateKey, message []byte) string {
	return hex.EncodeToString(ed25519.Sign(key, message))
}

// signer reports whose signature it is, if it is good.
func signer(key, signature string, message []byte) (Fingerprint, bool) {
	public, err := hex.DecodeString(key)
	mark, notHex := hex.DecodeString(signature)
	if err != nil || notHex != nil || len(public) != ed25519.PublicKeySize || !ed25519.Verify(public, message, mark) {
		return Fingerprint{}, false
	}
	return fingerprintOf(public), true
}

func (c code) apply(self *Identity, address string) *Application {
	a := &Application{Address: address, Key: hex.EncodeToString(publicOf(self.key)), Ticket: hex.EncodeToString(publicOf(c.key()))}
	a.Signature, a.TicketSignature = sign(self.key, a.signed()), sign(c.key(), a.signed())
	return a
}

// Verify returns the applicant, if it has both its own key and the code of its ticket.
func (a *Application) Verify() (Fingerprint, bool) {
	applicant, own := signer(a.Key, a.Signature, a.signed())
	_, invited := signer(a.Ticket, a.TicketSignature, a.signed())
	return applicant, own && invited
}

// Admit answers an application.
func (i *Identity) Admit(to *Application, approved bool, address string) Admission {
	a := Admission{Approved: approved, Address: address, Key: hex.EncodeToString(publicOf(i.key))}
	a.Signature = sign(i.key, a.signed(to))
	return a
}

// Join applies to the server at url, for a broker that can be reached at address. From then on
// the broker of stateDir trusts that server, in place of any other that it had joined.
func Join(ctx context.Context, stateDir, url, address, codeText string) (Admission, error) {
	c, err := parseCode(codeText)
	if err != nil {
		return Admission{}, err
	}
	self, err := LoadIdentity(stateDir)
	if err != nil {
		return Admission{}, err
	}
	a := c.apply(self, address)
	admission, err := post(ctx, url, a)
	if err != nil {
		return Admission{}, err
	}
	if server, good := signer(admission.Key, admission.Signature, admission.signed(a)); !good || server != c.server() {
		return Admission{}, fmt.Errorf("%s is not the server that made this code; check the URL, and have an admin make another code", url)
	}
	return admission, (&Membership{url, c.server()}).save(stateDir)
}

func post(ctx context.Context, url string, a *Application) (admission Admission, err error) {
	body, err := json.Marshal(a)
	if err != nil {
		return admission, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+JoinPath, bytes.NewReader(body))
	if err != nil {
		return admission, err
	}
	request.Header.Set("Content-Type", "application/json")
	caller := http.Client{
		Timeout: callTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		// Nothing secret is sent, and the code authenticates the answer, so the host needs no authority's certificate.
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	}
	reply, err := caller.Do(request)
	if err != nil {
		return admission, fmt.Errorf("%w; give the URL of the server's pages, as this host can reach it", err)
	}
	defer func() { _ = reply.Body.Close() }()
	decoder := json.NewDecoder(io.LimitReader(reply.Body, longestReason))
	var problem struct{ Detail string }
	if reply.StatusCode == http.StatusOK && decoder.Decode(&admission) == nil {
		return admission, nil
	} else if decoder.Decode(&problem) == nil && problem.Detail != "" {
		return admission, fmt.Errorf("%s refuses: %s", url, printable(problem.Detail))
	}
	return admission, fmt.Errorf("%s does not answer as a Syphon server (status %d); give the URL of the server's pages, with the right scheme", url, reply.StatusCode)
}
