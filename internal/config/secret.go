package config

// Secret is text that must not be shown. It prints and marshals as a mask.
type Secret string

const mask = "xxxxx"

// Reveal returns the text itself.
func (s Secret) Reveal() string { return string(s) }

func (Secret) String() string { return mask }

// GoString masks the secret in %#v.
func (Secret) GoString() string { return mask }

// MarshalText masks the secret in JSON and in logs.
func (Secret) MarshalText() ([]byte, error) { return []byte(mask), nil }
