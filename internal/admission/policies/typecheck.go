package policies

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

	"github.com/keelson/keelson/internal/admission/expr"
	"github.com/keelson/keelson/internal/openapi"
	"github.com/keelson/keelson/internal/registry"
)

const maxCheckedKinds = 10

// TypeCheck returns what is wrong with a policy's validations, given the schemas of the kinds that it names.
func TypeCheck(g *registry.Registry, spec v1.ValidatingAdmissionPolicySpec) ([]v1.ExpressionWarning, error) {
	rows := namedRows(g, spec.MatchConstraints)
	envs := make([]*cel.Env, len(rows))
	for i, row := range rows {
		var err error
		if envs[i], err = typedEnvironment(g, spec, row); err != nil {
			return nil, err
		}
	}
	var warnings []v1.ExpressionWarning
	for i, rule := range spec.Validations {
		for _, part := range [][2]string{{"expression", rule.Expression}, {"messageExpression", rule.MessageExpression}} {
			var findings []string
			for j, env := range envs {
				if _, issues := env.Compile(cmp.Or(part[1], "true")); issues.Err() != nil {
					findings = append(findings, fmt.Sprintf("%v: %s\n", rows[j].Body, issues))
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

// namedRows returns the served resources that rules name without a wildcard.
func namedRows(g *registry.Registry, constraints *v1.MatchResources) (rows []*registry.Resource) {
	if constraints == nil {
		return nil
	}
	for _, rule := range constraints.ResourceRules {
		for _, group := range rule.APIGroups {
			for _, name := range rule.APIVersions {
				served := g.Version(schema.GroupVersion{Group: group, Version: name})
				for _, plural := range rule.Resources {
					if served != nil && served.Resource(plural) != nil {
						rows = append(rows, served.Resource(plural))
					}
				}
			}
		}
	}
	slices.SortFunc(rows, func(a, b *registry.Resource) int { return cmp.Compare(a.Body.String(), b.Body.String()) })
	rows = slices.Compact(rows)
	return rows[:min(len(rows), maxCheckedKinds)]
}

func typedEnvironment(g *registry.Registry, spec v1.ValidatingAdmissionPolicySpec, row *registry.Resource) (*cel.Env, error) {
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
	declare(typeOf(row, "Object"), plugincel.ObjectVarName, plugincel.OldObjectVarName)
	if spec.ParamKind != nil {
		paramsRow, _ := paramRow(g, *spec.ParamKind) // parameters of an unknown kind may be anything
		declare(typeOf(paramsRow, "Params"), plugincel.ParamsVarName)
	}
	set, err := expr.Environment().Extend(options)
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

// typeOf returns nil where the type is not known. row may be nil.
func typeOf(row *registry.Resource, role string) *apiservercel.DeclType {
	if row == nil {
		return nil
	}
	whole, err := openapi.Inlined(row)
	if err != nil {
		return nil
	}
	declared := celopenapi.SchemaDeclType(whole, true)
	if declared == nil {
		return nil
	}
	return declared.MaybeAssignTypeName(row.Kind + role)
}
