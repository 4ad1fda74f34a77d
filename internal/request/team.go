package request

// The routes by which a team's credentials are handed out and replaced.
const (
	// ConnectionRoute answers a GET with a Connection.
	ConnectionRoute = "/keelson/v1/connection"
	// RotateRoute takes a POST with the parameters what and overlap, and answers with a Connection that has the administrator's credential.
	RotateRoute = "/keelson/v1/rotate"
)

// What can be rotated.
const (
	RotateAdmin    = "admin"
	RotateCA       = "ca"
	RotateTokenKey = "token-key"
)

// A Connection says how a client on another machine reaches a server.
type Connection struct {
	Server string `json:"server"`
	// CA is PEM.
	CA string `json:"ca"`
	// ServerName, if it is set, is the name to ask TLS for in place of the server's own.
	ServerName string `json:"serverName,omitempty"`
	// AdminCertificate and AdminKey are PEM, and are set only by a rotation that has replaced them.
	AdminCertificate string `json:"adminCertificate,omitempty"`
	AdminKey         string `json:"adminKey,omitempty"`
}
