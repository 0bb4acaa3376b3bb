package tds

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
)

// allowCommonName has a certificate with no alternative names go by its common name, which is
// what SAP's clients check, and which Go ignores. That is only under authorities that the user
// has named, since no public one issues such a certificate.
func allowCommonName(c *tls.Config) {
	if c.InsecureSkipVerify || c.RootCAs == nil {
		return
	}
	c.InsecureSkipVerify = true // VerifyConnection does all of it instead
	c.VerifyConnection = func(state tls.ConnectionState) error {
		if err := verifyServer(state.PeerCertificates, c.RootCAs, c.ServerName); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}

// verifyServer takes a chain that is not empty, as a server's never is after a handshake.
func verifyServer(chain []*x509.Certificate, roots *x509.CertPool, name string) error {
	leaf, options := chain[0], x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, issuer := range chain[1:] {
		options.Intermediates.AddCert(issuer)
	}
	if _, err := leaf.Verify(options); err != nil {
		return err
	}
	switch {
	case len(leaf.DNSNames)+len(leaf.IPAddresses)+len(leaf.URIs)+len(leaf.EmailAddresses) > 0:
		return leaf.VerifyHostname(name)
	case name == "" || !strings.EqualFold(leaf.Subject.CommonName, name):
		return fmt.Errorf("its common name is %q, not %q", leaf.Subject.CommonName, name)
	}
	return nil
}
