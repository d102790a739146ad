// Starts Swagger UI on /docs.

// Swagger UI leaves these without a name, or out of the keyboard's reach.
const MISSING = {
  ".copy-to-clipboard button": ["aria-label", "Copy"],
  ".body-param__text": ["aria-label", "Request body"],
  ".examples-select-element": ["aria-label", "Example"],
  ".parameters select": ["aria-label", "Value"],
  ".highlight-code pre, pre.microlight, pre.curl": ["tabindex", "0"],
};
const reference = document.getElementById("reference");

function addMissing() {
  for (const [selector, attribute] of Object.entries(MISSING)) {
    for (const element of reference.querySelectorAll(selector)) element.setAttribute(...attribute);
  }
}

new MutationObserver(addMissing).observe(reference, { childList: true, subtree: true });

SwaggerUIBundle({
  url: "openapi.json",
  domNode: reference,
  tryItOutEnabled: true,
  defaultModelsExpandDepth: 0,
  syntaxHighlight: false,
  validatorUrl: null, // the default sends the document's address to another site
});
