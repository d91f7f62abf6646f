package certs

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"slices"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"
)

func TestAReplacedCAIsTrustedForAWhileAndANewerOneIsNeverDropped(t *testing.T) {
	now := time.Now()
	authority := func(age time.Duration) *x509.Certificate {
		public, private, _ := ed25519.GenerateKey(nil)
		template := &x509.Certificate{NotBefore: now.Add(-age), NotAfter: now.Add(time.Hour)}
		encoded, _ := x509.CreateCertificate(rand.Reader, template, template, public, private)
		parsed, err := x509.ParseCertificate(encoded)
		if err != nil {
			t.Fatal(err)
		}
		return parsed
	}
	old, settled, fresh := authority(1000*time.Hour), authority(time.Hour), authority(time.Second)
	type list = []*x509.Certificate
	for name, test := range map[string]struct {
		bundle  list
		current *x509.Certificate
		want    list
	}{
		"the first":                  {nil, fresh, list{fresh}},
		"during a rotation":          {list{old}, fresh, list{old, fresh}},
		"on a replica that lags":     {list{old, fresh}, old, list{old, fresh}},
		"once the overlap has ended": {list{old, settled}, settled, list{settled}},
	} {
		bundle, _ := cert.EncodeCertificates(test.bundle...)
		got, err := cert.ParseCertsPEM(withAuthority(bundle, test.current, now))
		if err != nil || !slices.EqualFunc(got, test.want, (*x509.Certificate).Equal) {
			t.Errorf("%s: got %d CAs, %v", name, len(got), err)
		}
	}
}
