// Requests go to wherever this page came from, so a proxy may put the service under any path.
const spec = await (await fetch("openapi.json")).json();
spec.servers = [{ url: new URL(".", location).href.replace(/\/$/, "") }];

// Every error has the same body, so it is shown once for each route, under 4XX.
for (const { responses } of Object.values(spec.paths).flatMap(Object.values)) {
  for (const status in responses) {
    if (status >= "400" && status !== "4XX") delete responses[status].content;
  }
}

const ui = SwaggerUIBundle({
  spec,
  dom_id: "#docs",
  deepLinking: true,
  tryItOutEnabled: true,
  syntaxHighlight: false, // it takes seconds on a report
  responseInterceptor: carryOver,
});

/** Puts the ID of a new model or job into the example that needs one. */
function carryOver(response) {
  if (response.status === 201 && new URL(response.url).pathname.endsWith("/train")) {
    const { content } = spec.paths["/aliases/{name}"].put.requestBody;
    content["application/json"].example = { model_id: response.obj.model_id };
  } else if (response.status === 202) {
    spec.paths["/jobs/{job_id}"].get.parameters[0].example = response.obj.job_id;
  } else {
    return response;
  }
  ui.specActions.updateSpec(JSON.stringify(spec));
  return response;
}
