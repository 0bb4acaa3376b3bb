// Package api has the bodies of the control plane's requests and replies. Their tags make
// the OpenAPI description.
package api

import (
	"slices"
	"time"
)

// Role is what a user may do. Each has the rights of those before it.
type Role string

// The roles.
const (
	// Viewer sees the condition of pipelines, and neither their documents nor their rows.
	Viewer Role = "viewer"
	// Operator defines and runs pipelines.
	Operator Role = "operator"
	// Admin also manages users, and writes SQL: queries and hooks.
	Admin Role = "admin"
)

// Roles lists them, the weakest first.
var Roles = []Role{Viewer, Operator, Admin}

// Includes reports whether r has the rights of other. An unknown role has none.
func (r Role) Includes(other Role) bool {
	rank := slices.Index(Roles, other)
	return rank >= 0 && slices.Index(Roles, r) >= rank
}

// Problem is the body of every error, after RFC 9457.
type Problem struct {
	Status int    `json:"status"`
	Title  string `json:"title"`
	Detail string `json:"detail" doc:"The cause, and the next step."`
	Line   int    `json:"line,omitempty" doc:"The line at fault, if the request had a document as YAML."`
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus implements huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType implements huma.ContentTypeFilter.
func (p *Problem) ContentType(string) string { return "application/problem+json" }

// Methods says how one may sign in, besides a password or a link.
type Methods struct {
	OIDC bool `json:"oidc"`
}

// SignIn has a name and a password, or else a link's code.
type SignIn struct {
	Name     string `json:"name,omitempty" maxLength:"256"`
	Password string `json:"password,omitempty" maxLength:"1024"`
	Link     string `json:"link,omitempty" maxLength:"256" doc:"The code of a one-time sign-in link."`
}

// Session is who is calling.
type Session struct {
	User User   `json:"user"`
	Role Role   `json:"role" enum:"viewer,operator,admin" doc:"The user's role, or a token's if that is weaker."`
	CSRF string `json:"csrf,omitempty" doc:"With a cookie, every call but a GET must have this in X-CSRF-Token."`
	// ByLink lasts for a quarter of an hour.
	ByLink bool `json:"by_link,omitempty" doc:"The user has just come by a link, and may set a password without giving the old one."`
}

// User is an account.
type User struct {
	Name        string    `json:"name"`
	Role        Role      `json:"role" enum:"viewer,operator,admin"`
	Disabled    bool      `json:"disabled"`
	HasPassword bool      `json:"has_password"`
	OIDC        bool      `json:"oidc" doc:"The identity provider signs this user in, and gives the role."`
	Created     time.Time `json:"created"`
}

// NewUser has no password. The user sets one after coming by a link.
type NewUser struct {
	Name string `json:"name" maxLength:"256"`
	Role Role   `json:"role" enum:"viewer,operator,admin"`
}

// UserChange leaves alone what it does not have.
type UserChange struct {
	Role     Role  `json:"role,omitempty" enum:"viewer,operator,admin"`
	Disabled *bool `json:"disabled,omitempty"`
}

// Link signs a user in, once.
type Link struct {
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
}

// PasswordChange ends the user's other sessions.
type PasswordChange struct {
	Current  string `json:"current,omitempty" maxLength:"1024"`
	Password string `json:"password" maxLength:"1024" doc:"At least 12 characters."`
}

// Token is a credential for programs.
type Token struct {
	ID      string     `json:"id"`
	User    string     `json:"user"`
	Label   string     `json:"label"`
	Role    Role       `json:"role" enum:"viewer,operator,admin"`
	Created time.Time  `json:"created"`
	Expires *time.Time `json:"expires,omitempty"`
	Secret  string     `json:"secret,omitempty" doc:"Given once, when the token is made. Send it as Authorization: Bearer."`
}

// NewToken is for the caller's own account.
type NewToken struct {
	Label string `json:"label" minLength:"1" maxLength:"100"`
	Role  Role   `json:"role,omitempty" enum:"viewer,operator,admin" doc:"By default the caller's."`
	Days  int    `json:"days,omitempty" minimum:"0" maximum:"3650" doc:"How long it lasts; by default, until it is revoked."`
}

// AuditEntry is one call that changed something, read rows or a document, or was refused.
type AuditEntry struct {
	ID      int64     `json:"id"`
	At      time.Time `json:"at"`
	User    string    `json:"user"`
	Address string    `json:"address"`
	Action  string    `json:"action" doc:"The operation's ID."`
	Subject string    `json:"subject" doc:"The pipeline, user, token or job."`
	Detail  string    `json:"detail"`
	Status  int       `json:"status" doc:"The reply's HTTP status, or 0 if there has been none."`
}

// Server describes the installation.
type Server struct {
	Version string `json:"version"`
	Name    string `json:"name" doc:"The host that answered."`
	Shared  bool   `json:"shared" doc:"State is in PostgreSQL, and pipelines are held by leases. Targets that are files are refused."`
	Hosts   []Host `json:"hosts"`
}

// Host is a server that is alive.
type Host struct {
	Name      string `json:"name"`
	Standby   bool   `json:"standby"`
	Pipelines int    `json:"pipelines"`
}
