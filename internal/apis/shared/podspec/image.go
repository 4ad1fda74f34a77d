package podspec

import "strings"

const (
	digits       = "0123456789"
	lowerAlnum   = "abcdefghijklmnopqrstuvwxyz" + digits
	alnum        = "ABCDEFGHIJKLMNOPQRSTUVWXYZ" + lowerAlnum
	lowerHex     = digits + "abcdef"
	maxImagePath = 255
)

// isLatest reports whether image is a well-formed reference to the tag "latest", named or implied.
// The usual parser is not used because it compiles its expressions when the program starts.
func isLatest(image string) bool {
	name, digest, pinned := strings.Cut(image, "@")
	name, tagged := strings.CutSuffix(name, ":latest")
	if pinned && !(tagged && isDigest(digest)) {
		return false
	}
	if len(image) == 64 && only(image, lowerHex) {
		return false // an image's ID
	}
	path := name
	if host, rest, found := strings.Cut(name, "/"); found && isRegistry(host) {
		path = rest
	} else if !found && len("library/")+len(path) > maxImagePath {
		return false
	}
	for part := range strings.SplitSeq(path, "/") {
		if !isImagePathPart(part) {
			return false
		}
	}
	return len(path) <= maxImagePath
}

func isDigest(digest string) bool {
	algorithm, sum, _ := strings.Cut(digest, ":")
	return only(sum, lowerHex) &&
		(algorithm == "sha256" && len(sum) == 64 || algorithm == "sha384" && len(sum) == 96 || algorithm == "sha512" && len(sum) == 128)
}

// isRegistry reports whether the first part of a reference is a host, with or without a port.
func isRegistry(host string) bool {
	if host != "localhost" && !strings.ContainsAny(host, ".:") && host == strings.ToLower(host) {
		return false
	}
	if colon := strings.LastIndexByte(host, ':'); colon >= 0 && only(host[colon+1:], digits) {
		host = host[:colon]
	}
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		return only(host[1:len(host)-1], lowerHex+"ABCDEF:")
	}
	for label := range strings.SplitSeq(host, ".") {
		if !only(label, alnum+"-") || label[0] == '-' || label[len(label)-1] == '-' {
			return false
		}
	}
	return true
}

// isImagePathPart accepts lower-case words joined by a dot, one or two underscores, or dashes.
func isImagePathPart(part string) bool {
	for {
		rest := strings.TrimLeft(part, lowerAlnum)
		if rest == part || rest == "" {
			return rest != part
		}
		part = strings.TrimLeft(rest, "._-")
		if joint := rest[:len(rest)-len(part)]; joint != "." && joint != "_" && joint != "__" && !only(joint, "-") {
			return false
		}
	}
}

// only reports whether s has characters, all of them from the set.
func only(s, set string) bool { return s != "" && strings.Trim(s, set) == "" }
