package source

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
)

type tlsMode string

const (
	tlsDisabled       tlsMode = "disabled"
	tlsPreferred      tlsMode = "preferred"
	tlsRequired       tlsMode = "required"
	tlsVerifyCA       tlsMode = "verify-ca"
	tlsVerifyIdentity tlsMode = "verify-identity"
)

type tlsOptions struct {
	mode          tlsMode
	ca, cert, key string // file names
}

// normalize fills in the mode. As with the mysql client, naming a CA asks for verification.
func (o *tlsOptions) normalize() error {
	o.mode = tlsMode(strings.ReplaceAll(strings.ToLower(string(o.mode)), "_", "-"))
	switch o.mode {
	case "":
		o.mode = tlsPreferred
		if o.ca != "" {
			o.mode = tlsVerifyCA
		}
	case tlsDisabled, tlsPreferred, tlsRequired:
		if o.ca != "" {
			return errors.New("ssl-ca has no effect in this ssl-mode; use verify-ca or verify-identity")
		}
	case tlsVerifyCA, tlsVerifyIdentity:
	default:
		return errors.New("ssl-mode must be disabled, preferred, required, verify-ca or verify-identity")
	}
	if o.mode == tlsVerifyCA && o.ca == "" {
		return errors.New("ssl-mode=verify-ca needs ssl-ca; for a publicly signed certificate use verify-identity")
	}
	if (o.cert == "") != (o.key == "") {
		return errors.New("ssl-cert and ssl-key must be given together")
	}
	return nil
}

// config reads the files anew each time, so that a renewed certificate needs no restart.
func (o tlsOptions) config(host string, allowOld bool) (*tls.Config, error) {
	config := &tls.Config{
		ServerName:         host,
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: o.mode != tlsVerifyIdentity, //nolint:gosec // the user's ssl-mode decides
	}
	if allowOld {
		// The handshake still settles on the best that both sides have.
		config.MinVersion = tls.VersionTLS11
		config.CipherSuites = []uint16{
			tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
			tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA,
		}
		for _, suite := range tls.CipherSuites() {
			config.CipherSuites = append(config.CipherSuites, suite.ID)
		}
	}
	if o.ca != "" {
		pem, err := os.ReadFile(o.ca)
		if err != nil {
			return nil, fmt.Errorf("ssl-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ssl-ca: %s holds no certificate in PEM format", o.ca)
		}
	}
	if o.cert != "" {
		pair, err := tls.LoadX509KeyPair(o.cert, o.key)
		if err != nil {
			return nil, fmt.Errorf("ssl-cert and ssl-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if o.mode == tlsVerifyCA {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyChain(state.PeerCertificates, config.RootCAs)
		}
	}
	return config, nil
}

// verifyChain checks who signed a certificate, but not whom it names.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
