package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// authority signs the API server's certificate, and each user's.
type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

func newAuthority(t T) *authority {
	t.Helper()
	key, _ := newKey(t)
	certificate, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: "gitonly test cluster", NotBefore: time.Now().Add(-time.Hour)}, key)
	Must(t, err)
	return &authority{certificate, key}
}

func (a *authority) pem() []byte { return certificatePEM(a.certificate.Raw) }

func (a *authority) issue(t T, subject pkix.Name, addresses ...net.IP) (certificate, key []byte) {
	t.Helper()
	private, key := newKey(t)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     subject,
		IPAddresses: addresses,
		NotBefore:   a.certificate.NotBefore,
		NotAfter:    a.certificate.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}, a.certificate, private.Public(), a.key)
	Must(t, err)
	return certificatePEM(der), key
}

func newKey(t T) (key *ecdsa.PrivateKey, asPEM []byte) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	asPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	Must(t, err)
	return key, asPEM
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der})
}
