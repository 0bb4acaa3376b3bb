package broker

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Membership is the server that a broker has joined.
type Membership struct {
	URL    string
	Server Fingerprint
}

const membershipFormat = 1

type storedMembership struct {
	Format      int    `json:"format"`
	URL         string `json:"url"`
	Fingerprint string `json:"fingerprint"`
}

func membershipFile(stateDir string) string { return filepath.Join(stateDir, "broker", "server.json") }

// Joined returns nil if the broker has joined no server.
func Joined(stateDir string) (*Membership, error) {
	data, err := os.ReadFile(membershipFile(stateDir))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%w; run `syphon broker join URL` as the user that the broker runs as", err)
	}
	var stored storedMembership
	if json.Unmarshal(data, &stored) == nil && stored.Format == membershipFormat {
		if server, err := ParseFingerprint(stored.Fingerprint); err == nil {
			return &Membership{stored.URL, server}, nil
		}
	}
	return nil, fmt.Errorf("%s is damaged, or from a newer Syphon; run `syphon broker join URL` again", membershipFile(stateDir))
}

func (m *Membership) save(stateDir string) error {
	data, err := json.Marshal(storedMembership{membershipFormat, m.URL, m.Server.String()})
	if err != nil {
		return err
	}
	return publish(membershipFile(stateDir), data, os.Rename)
}

// Leave ends the trust in the server that was joined, and keeps the identity.
func Leave(stateDir string) error {
	err := os.Remove(membershipFile(stateDir))
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("the broker of %s has joined no server; check --state", stateDir)
	}
	return err
}
