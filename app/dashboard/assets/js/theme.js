// Light or dark: the system's choice, until the button overrides it.

const KEY = "gemmtune.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (system.matches ? "dark" : "light");

export function startTheme() {
  const button = document.getElementById("theme");
  const current = () => localStorage.getItem(KEY) ?? systemTheme();
  const other = () => (current() === "dark" ? "light" : "dark");

  function apply() {
    document.documentElement.style.colorScheme = current();
    button.textContent = other() === "dark" ? "Dark" : "Light";
    button.ariaLabel = `${button.textContent} theme`;
    dispatchEvent(new Event("themechange"));
  }

  button.addEventListener("click", () => {
    if (other() === systemTheme()) localStorage.removeItem(KEY);
    else localStorage.setItem(KEY, other());
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}

/** A colour of theme.css, resolved for code that cannot read CSS. */
export function colour(name) {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = `var(--${name})`;
  const value = getComputedStyle(probe).color;
  probe.remove();
  return value;
}
