package controlplane

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/keyutil"
)

const (
	servingCertFile = "serving.crt"
	servingKeyFile  = "serving.key"
	signingKeyFile  = "service-accounts.key"
	tokenFile       = "tokens.csv"
)

type credentials struct {
	caPEM      []byte
	adminToken string
}

// writeCredentials uses elliptic keys throughout: RSA keys are slow to generate.
func writeCredentials(dir string, extraIPs []net.IP) (credentials, error) {
	certPEM, keyPEM, err := selfSignedCertificate(extraIPs)
	if err != nil {
		return credentials{}, err
	}
	signingKeyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return credentials{}, err
	}
	token := rand.Text()

	if err := os.MkdirAll(dir, 0o700); err != nil {
		return credentials{}, err
	}
	for name, data := range map[string][]byte{
		servingCertFile: certPEM,
		servingKeyFile:  keyPEM,
		signingKeyFile:  signingKeyPEM,
		tokenFile:       []byte(token + ",admin,admin,system:masters\n"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return credentials{}, err
		}
	}
	return credentials{caPEM: certPEM, adminToken: token}, nil
}

// selfSignedCertificate returns a serving certificate that is its own authority.
func selfSignedCertificate(extraIPs []net.IP) (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "sluice-lab"},
		NotBefore:             time.Now().AddDate(0, 0, -1), // a guest's clock may be behind
		NotAfter:              time.Now().AddDate(1, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
		DNSNames:              []string{"localhost", "kubernetes", "kubernetes.default", "kubernetes.default.svc"},
		IPAddresses:           append([]net.IP{net.IPv4(127, 0, 0, 1), net.IPv4(10, 96, 0, 1)}, extraIPs...),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), keyPEM, err
}
