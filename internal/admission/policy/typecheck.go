package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/cel/library"
	celopenapi "k8s.io/apiserver/pkg/cel/openapi"

	"github.com/keelson/keelson/internal/apis/shared/expr"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/openapischema"
)

const maxCheckedKinds = 10

// TypeCheck returns what is wrong with a policy's validations, given the schemas of the kinds that it names.
func TypeCheck(reg *registry.Registry, spec v1.ValidatingAdmissionPolicySpec) ([]v1.ExpressionWarning, error) {
	resources := namedResources(reg, spec.MatchConstraints)
	envs := make([]*cel.Env, len(resources))
	for i, res := range resources {
		var err error
		if envs[i], err = typedEnvironment(reg, spec, res); err != nil {
			return nil, err
		}
	}
	var warnings []v1.ExpressionWarning
	for i, rule := range spec.Validations {
		for _, part := range [][2]string{{"expression", rule.Expression}, {"messageExpression", rule.MessageExpression}} {
			var findings []string
			for j, env := range envs {
				if _, issues := env.Compile(cmp.Or(part[1], "true")); issues.Err() != nil {
					findings = append(findings, fmt.Sprintf("%v: %s\n", resources[j].Body, issues))
				}
			}
			if findings != nil {
				warnings = append(warnings, v1.ExpressionWarning{
					FieldRef: fmt.Sprintf("spec.validations[%d].%s", i, part[0]), Warning: strings.Join(findings, "\n"),
				})
			}
		}
	}
	return warnings, nil
}

// namedResources returns the served resources that rules name without a wildcard.
func namedResources(reg *registry.Registry, constraints *v1.MatchResources) (resources []*resource.Resource) {
	if constraints == nil {
		return nil
	}
	for _, rule := range constraints.ResourceRules {
		for _, group := range rule.APIGroups {
			for _, name := range rule.APIVersions {
				served := reg.Version(schema.GroupVersion{Group: group, Version: name})
				for _, plural := range rule.Resources {
					if served != nil && served.Resource(plural) != nil {
						resources = append(resources, served.Resource(plural))
					}
				}
			}
		}
	}
	slices.SortFunc(resources, func(a, b *resource.Resource) int { return cmp.Compare(a.Body.String(), b.Body.String()) })
	resources = slices.Compact(resources)
	return resources[:min(len(resources), maxCheckedKinds)]
}

func typedEnvironment(reg *registry.Registry, spec v1.ValidatingAdmissionPolicySpec, res *resource.Resource) (*cel.Env, error) {
	options := environment.VersionedOptions{IntroducedVersion: version.MajorMinor(1, 0), EnvOptions: []cel.EnvOption{
		cel.Variable(plugincel.AuthorizerVarName, library.AuthorizerType),
		cel.Variable(plugincel.RequestResourceAuthorizerVarName, library.ResourceCheckType),
	}}
	declare := func(declared *apiservercel.DeclType, names ...string) {
		celType := cel.DynType
		if declared != nil {
			celType, options.DeclTypes = declared.CelType(), append(options.DeclTypes, declared)
		}
		for _, name := range names {
			options.EnvOptions = append(options.EnvOptions, cel.Variable(name, celType))
		}
	}
	declare(plugincel.BuildRequestType(), plugincel.RequestVarName)
	declare(plugincel.BuildNamespaceType(), plugincel.NamespaceVarName)
	declare(typeOf(reg.Level().Release(), res, "Object"), plugincel.ObjectVarName, plugincel.OldObjectVarName)
	if spec.ParamKind != nil {
		paramsRow, _ := paramResource(reg, *spec.ParamKind) // parameters of an unknown kind may be anything
		declare(typeOf(reg.Level().Release(), paramsRow, "Params"), plugincel.ParamsVarName)
	}
	set, err := expr.Environment(reg.Level()).Extend(options)
	if err != nil {
		return nil, err
	}
	env := set.StoredExpressionsEnv()
	for _, variable := range spec.Variables {
		yields := cel.DynType
		if ast, issues := env.Compile(variable.Expression); issues.Err() == nil {
			yields = ast.OutputType()
		}
		if env, err = env.Extend(cel.Variable(plugincel.VariableVarName+"."+variable.Name, yields)); err != nil {
			return nil, err
		}
	}
	return env, nil
}

// typeOf returns nil where the type is not known. resource may be nil.
func typeOf(release level.Release, res *resource.Resource, role string) *apiservercel.DeclType {
	if res == nil {
		return nil
	}
	whole, err := openapischema.Inlined(release, res)
	if err != nil {
		return nil
	}
	declared := celopenapi.SchemaDeclType(whole, true)
	if declared == nil {
		return nil
	}
	return declared.MaybeAssignTypeName(res.Kind + role)
}
