/** The AG-UI client is most of the page's weight, so it loads apart, once the page is drawn. */
export { HttpAgent } from "@ag-ui/client";
