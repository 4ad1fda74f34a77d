package podspec

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource/validation"
)

// What a resolver's configuration file can hold.
const (
	maxNameservers  = 3
	maxSearches     = 32
	maxSearchLength = 2048
)

func (v *validator) hostNetworkPorts(spec validation.Field) {
	if !v.spec.HostNetwork {
		return
	}
	for i := range v.spec.Containers {
		for j, port := range v.spec.Containers[i].Ports {
			if port.HostPort != port.ContainerPort && (v.isPod || port.HostPort != 0) {
				spec.Child(MainList).Index(i).Child("ports").Index(j).Child("hostPort").
					Invalid(port.HostPort, "must match `containerPort` when `hostNetwork` is true")
			}
		}
	}
}

func (v *validator) dnsConfig(spec validation.Field) {
	config, alone := v.spec.DNSConfig, v.spec.DNSPolicy == corev1.DNSNone
	if config == nil {
		if alone {
			spec.Child("dnsConfig").Required("must provide `dnsConfig` when `dnsPolicy` is None")
		}
		return
	}
	f := spec.Child("dnsConfig")
	servers, searches := f.Child("nameservers"), f.Child("searches")
	if alone && len(config.Nameservers) == 0 {
		servers.Required("must provide at least one DNS nameserver when `dnsPolicy` is None")
		return
	}
	if len(config.Nameservers) > maxNameservers {
		servers.Invalid(config.Nameservers, fmt.Sprintf("must not have more than %d nameservers", maxNameservers))
	}
	for i, server := range config.Nameservers {
		servers.Index(i).LegacyIP(server)
	}
	if len(config.Searches) > maxSearches {
		searches.Invalid(config.Searches, fmt.Sprintf("must not have more than %d search paths", maxSearches))
	}
	if len(strings.Join(config.Searches, " ")) > maxSearchLength {
		searches.Invalid(config.Searches,
			fmt.Sprintf("must not have more than %d characters (including spaces) in the search list", maxSearchLength))
	}
	for i, search := range config.Searches {
		if search != "." {
			searches.Index(i).Format(strings.TrimSuffix(search, "."), utilvalidation.IsDNS1123SubdomainWithUnderscore)
		}
	}
	for i, option := range config.Options {
		if option.Name == "" {
			f.Child("options").Index(i).Required("must not be empty")
		}
	}
}

func (v *validator) hostAliases(spec validation.Field) {
	for i, alias := range v.spec.HostAliases {
		f := spec.Child("hostAliases").Index(i)
		f.Child("ip").LegacyIP(alias.IP)
		for j, name := range alias.Hostnames {
			f.Child("hostnames").Index(j).DNSSubdomain(name)
		}
	}
}

func (v *validator) hostnameOverride(spec validation.Field) {
	const maxHostname = 64
	name := v.spec.HostnameOverride
	if name == nil {
		return
	}
	f := spec.Child("hostnameOverride")
	if ptr.Deref(v.spec.SetHostnameAsFQDN, false) {
		f.Forbidden("may not be specified when setHostnameAsFQDN is true")
	}
	if v.spec.HostNetwork {
		f.Forbidden("may not be specified when hostNetwork is true")
	}
	f.MaxLength(*name, maxHostname)
	f.DNSSubdomain(*name)
}
