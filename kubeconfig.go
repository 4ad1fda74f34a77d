package keelson

// WriteKubeconfig writes Config as a file for kubectl and helm, which only its owner can read.
// It replaces any file at path.
func (s *Server) WriteKubeconfig(path string) error { return s.inner.WriteKubeconfig(path) }
